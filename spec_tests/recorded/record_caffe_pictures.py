"""Pictures of every depth and channel count, and what Caffe makes of them.

    caffe-python spec_tests/recorded/record_caffe_pictures.py [FOLDER]

records the files' bytes, with the answers of real pycaffe and of its ImageData layer.
"""

import io
import itertools
import os
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).resolve().parent / "caffe_files" / "pictures.npz"


def files():
    """Yield each picture's name and contents."""
    from PIL import Image
    from skimage.external import tifffile

    numbers = np.random.RandomState(0)

    def saved(image, kind, **settings):
        contents = io.BytesIO()
        image.save(contents, kind, **settings)
        return contents.getvalue()

    colours = Image.fromarray(numbers.randint(0, 256, (6, 7, 4)).astype("u1"))
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
        yield mode + ".png", saved(colours.convert("RGB").convert(mode), "PNG")
    deep = Image.fromarray(numbers.randint(0, 65536, (6, 7)).astype("u2"))
    yield "deep.png", saved(deep, "PNG")
    yield "lzw.tif", saved(deep, "TIFF", compression="tiff_lzw")
    for kind, tail in itertools.product(["u1", "u2", "i2", "u4", "f4", "f8"], [(), (3,), (4,)]):
        values = numbers.rand(6, 7, *tail) * (1 if kind[0] == "f" else np.iinfo(kind).max)
        # A fixed date, so that the bytes are the same each time.
        tifffile.imsave("made.tif", values.astype(kind), datetime=datetime(2000, 1, 1))
        yield f"{kind}-{sum(tail)}.tif", Path("made.tif").read_bytes()

    photo, sideways = colours.convert("L").convert("RGB"), Image.Exif()
    sideways[0x0112] = 6
    yield "no-end.jpg", saved(photo, "JPEG")[:-2]
    # A multi-picture JPEG is two JPEGs end to end, with an index of them in the first.
    one = saved(photo, "JPEG", exif=sideways.tobytes())
    index = b"MPF\0II*\0\x08\0\0\0"
    index += b"\2\0" + np.array([0x4B001, 1, 2, 0x7B002, 32, 38, 0], "<u4").tobytes()
    size = len(one) + len(index) + 36
    index += np.array([0x30000, size, 0, 0, 0x20002, len(one), size - 10, 0], "<u4").tobytes()
    segment = b"\xff\xe2" + (len(index) + 2).to_bytes(2, "big") + index
    yield "camera.jpg", one[:2] + segment + one[2:] + one


def through_a_layer(caffe, name):
    Path("list.txt").write_text(name + " 0\n")
    Path("net.prototxt").write_text(
        'layer { type: "ImageData" top: "x" top: "y" '
        'image_data_param { source: "list.txt" batch_size: 1 } }'
    )
    net = caffe.Net("net.prototxt", caffe.TEST)
    return net.forward()["x"].copy()


def answers(caffe, names):
    """Yield each question, and its answer."""
    for name in names:
        if name.endswith((".jpg", ".png")):
            yield "layer " + name, through_a_layer(caffe, name)
        for color in [] if name.endswith(".jpg") else [True, False]:
            yield f"load {name} {color}", caffe.io.load_image(name, color)
    numbers = np.random.RandomState(1)
    for case in itertools.product(["u1", "f4"], [1, 2, 3, 4, 5], [(4, 12), (10, 6)], [0, 1]):
        kind, channels, size, order = case
        image = (numbers.rand(7, 9, channels) * 255).astype(kind)
        yield f"resize {case}", caffe.io.resize_image(image, size, order)


if __name__ == "__main__":
    os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112 (glog's spelling)
    import caffe

    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    out = root.resolve() / "caffe_files" / RECORDING.name
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        made = dict(files())
        for name, contents in made.items():
            Path(name).write_bytes(contents)
        stored = {"file " + name: np.frombuffer(made[name], "u1") for name in made}
        np.savez_compressed(str(out), **stored, **dict(answers(caffe, made)))
