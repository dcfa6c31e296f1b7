"""Write some of the sample as picture files, in a folder for each class."""

from pathlib import Path

from PIL import Image

from minicaffe import data

FOLDERS = {"bag": (8, "png"), "coat": (4, "jpg"), "sandal": (5, "png")}

images, labels = data.fashion_mnist("train")
for name, (label, ending) in FOLDERS.items():
    folder = Path("pictures", name)
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images[labels == label][:100]):
        Image.fromarray((image[0] * 256).astype("uint8")).save(folder / f"{number:03}.{ending}")
