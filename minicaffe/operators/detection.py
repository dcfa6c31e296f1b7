"""The two operators that turn an image net into an SSD detector.

`PriorBox` lays fixed boxes over the image. The net predicts, for each of them, a score for each
class and four offsets. `DetectionOutput` moves the boxes by those offsets, and keeps the best.
A box is (left, top, right, bottom), as fractions of the image's width and height.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arg, Arguments, Operator, TensorInfo, operator
from minicaffe.operators.shapes import Infos, expect_images, expect_size
from minicaffe.typemeta import Array


def prior_box_shape(args: Arguments, inputs: Infos) -> Infos:
    for info in inputs:
        expect_images(info)
    counts = [len(args.get_floats(name)) for name in ("sizes", "variances", "image", "steps")]
    if counts[0] % 2 or counts[1:] != [4, 2, 2]:
        raise OperatorError("It needs pairs of sizes, 4 variances, and 2 each of image and steps.")
    return [inputs[0].like([1, 2, inputs[0].dims[2] * inputs[0].dims[3] * counts[0] * 2])]


@operator(
    "PriorBox",
    inputs=["features", "image"],
    outputs=["priors"],
    args={
        "sizes": Arg(list[float], "The width and the height of each box, in pixels.", least=0),
        "variances": Arg(list[float], "The four factors for a box's offsets."),
        "image": Arg(list[float], "The image's width and height. 0 means the input's.", least=0),
        "steps": Arg(list[float], "The pixels across and down to the next position, or 0 to fit."),
        "offset": Arg(0.5, "Where in its step a box's centre lies."),
        "clip": Arg(False, "Whether boxes are cut off at the image's edges."),
    },
    shape=prior_box_shape,
)
class PriorBox(Operator):
    """Boxes around each position of a feature map. The output's second row has their variances."""

    def run(self) -> None:
        grid, given = (np.array(x.shape[:1:-1]) for x in self.inputs())  # (width, height)
        image, steps, sizes = map(np.array, map(self.args.get_floats, ("image", "steps", "sizes")))
        image = np.where(image > 0, image, given)
        steps = np.where(steps > 0, steps, image / grid)
        positions = np.stack(np.meshgrid(*map(np.arange, grid)), -1).reshape(-1, 1, 2)
        centres = (positions + self.args.get_float("offset")) * steps
        half = sizes.reshape(-1, 2) / 2
        boxes, variances = self.output(0).reshape(2, -1, 4)
        boxes[...] = np.dstack([(centres - half) / image, (centres + half) / image]).reshape(-1, 4)
        if self.args.get_bool("clip"):
            np.clip(boxes, 0, 1, out=boxes)
        variances[...] = self.args.get_floats("variances")


def move_boxes(priors: Array, offsets: Array, code: str) -> Array:
    """Apply offsets to the prior boxes. Each box is a column, so all are of shape (4, boxes)."""
    size = priors[2:] - priors[:2]
    if code != "CENTER_SIZE":
        return np.add(priors, offsets if code == "CORNER" else offsets * np.tile(size, (2, 1)))
    centre, half = priors[:2] + (offsets[:2] + 0.5) * size, np.exp(offsets[2:]) * size / 2
    return np.concatenate([centre - half, centre + half])


def overlaps(a: Array, b: Array) -> Array:
    """Return the area that each box of `a` shares with each of `b`, over that of their union."""
    sides = np.minimum(a[2:, :, None], b[2:, None]) - np.maximum(a[:2, :, None], b[:2, None])
    common = np.multiply(*sides.clip(0, np.inf, out=sides))
    area_a, area_b = (np.multiply(*(x[2:] - x[:2])) for x in (a, b))
    return np.asarray(common / (area_a[:, None] + area_b - common))


def suppress(boxes: Array, labels: Array, threshold: float, eta: float) -> Iterator[int]:
    """Go from the best box down, and yield each that overlaps no kept one of its class too much."""
    kept: list[int] = []
    limits = defaultdict[int, float](lambda: threshold)
    for start in range(0, len(labels), 64):  # A block at a time, since the caller may stop early.
        block = np.arange(start, min(start + 64, len(labels)))
        earlier = np.array(kept, int)
        rivals = np.concatenate([block, earlier[labels[earlier] >= labels[block].min()]])
        shared = overlaps(boxes.take(rivals, 1), boxes.take(block, 1))
        shared *= labels[rivals, None] == labels[block]
        worst = np.fmax.reduce(shared[len(block) :], initial=0)  # each box's, with a kept one
        for place, label in enumerate(labels[block].tolist()):
            if worst[place] <= limits[label]:
                yield start + place
                kept.append(start + place)
                np.fmax(worst, shared[place], out=worst)
                limits[label] *= eta if limits[label] > 0.5 else 1


def detection_shape(args: Arguments, inputs: Infos) -> Infos:
    offsets, scores, priors = inputs
    if len(priors.dims) != 3 or priors.dims[1] != 2 or priors.dims[2] % 4 or not scores.dims:
        raise OperatorError(f"{priors} must be (1, 2, 4 × boxes), as PriorBox writes it.")
    boxes, classes = scores.dims[0] * priors.dims[2] // 4, args.get_int("num_classes")
    expect_size(scores, boxes * classes, ", one for each image, box and class")
    sets = 1 if args.get_bool("share_location") else classes
    expect_size(offsets, boxes * sets * 4, ", four for each box")
    return [TensorInfo((1, 1, scores.dims[0], 7), scores.meta)]  # as when nothing is found


@operator(
    "DetectionOutput",
    inputs=["offsets", "scores", "priors"],
    outputs=["detections"],
    args={
        "num_classes": Arg(int, "How many classes there are, the background included.", least=1),
        "background": Arg(0, "The class that is never reported, or -1 for none."),
        "share_location": Arg(True, "Whether one set of offsets serves all classes."),
        "code": Arg("CORNER", "What the offsets move.", ("CORNER", "CENTER_SIZE", "CORNER_SIZE")),
        "use_variances": Arg(True, "Whether the offsets are multiplied by the variances."),
        "min_score": Arg(-np.inf, "The score that a box must exceed."),
        "top_k": Arg(-1, "How many of a class's best boxes are looked at, or -1 for all."),
        "max_overlap": Arg(0.3, "The most that two boxes of a class may overlap.", least=0),
        "eta": Arg(1.0, "What a max_overlap above 0.5 is multiplied by after each box."),
        "keep_top_k": Arg(-1, "How many boxes are kept for each image, or -1 for all."),
        "clip": Arg(False, "Whether boxes are cut off at the image's edges."),
    },
    shape=detection_shape,
)
class DetectionOutput(Operator):
    """A row (image, class, score, left, top, right, bottom) for each object, in (1, 1, rows, 7).

    Rows go by image, and then from the best score down. If nothing at all is found, each
    image gets one row, with -1 for all but its number.
    """

    def run(self) -> None:
        offsets, scores, priors = self.inputs()
        images = zip(offsets.reshape(len(scores), -1), scores, strict=True)
        found = [self.detect(n, *image, priors[0]) for n, image in enumerate(images)]
        blanks = [(n, *[-1] * 6) for n in range(len(scores))]
        rows = np.concatenate(found) if any(map(len, found)) else np.reshape(blanks, (-1, 7))
        self.output(0, (1, 1, len(rows), 7))[...] = rows

    def detect(self, image: int, offsets: Array, scores: Array, priors: Array) -> Array:
        """Return one image's rows. Only boxes with a high enough score are looked at."""
        args, classes = self.args, self.args.get_int("num_classes")
        places, labels = self.candidates(scores.reshape(-1, classes))
        sets = 1 if args.get_bool("share_location") else classes
        priors, variances = priors.reshape(2, -1, 4).take(places, 1)
        moves = offsets.reshape(-1, 4).take(places * sets + labels % sets, 0)
        moves = moves * variances if args.get_bool("use_variances") else moves
        boxes = move_boxes(priors.T.copy(), moves.T.copy(), args.get_str("code"))
        boxes = boxes.clip(0, 1) if args.get_bool("clip") else boxes
        # Unless only the first few are wanted, it is less work to go class by class.
        most, settings = self.limit("keep_top_k"), map(args.get_float, ("max_overlap", "eta"))
        order = np.argsort(labels * (most is None or most >= len(labels)), kind="stable")
        survivors = islice(suppress(boxes[:, order], labels[order], *settings), most)
        kept = np.sort(order[list(survivors)])
        best = scores.take(places * classes + labels)[kept]
        return np.vstack([np.full(len(kept), image), labels[kept], best, boxes[:, kept]]).T

    def candidates(self, scores: Array) -> tuple[Array, Array]:
        """Return the box and the class of each class's `top_k` scores, from the best down."""
        by_class, count = scores.T.copy(), self.limit("top_k")
        is_high = by_class > self.args.get_float("min_score")
        is_high[np.arange(len(is_high)) == self.args.get_int("background")] = False
        if count and count < len(scores) and np.count_nonzero(is_high) > count:  # to sort fewer
            is_high &= by_class >= -np.partition(-by_class, count - 1)[:, count - 1, None]
        labels, places = np.divmod(np.flatnonzero(is_high), len(scores))
        order = np.argsort(-by_class[labels, places], kind="stable")
        if count is not None:
            ranks = np.argsort(np.argsort(labels[order], kind="stable"))
            order = order[ranks - labels.searchsorted(labels[order]) < count]
        return places[order], labels[order]

    def limit(self, name: str) -> int | None:
        """Return an argument that counts boxes, or None if there is no limit."""
        return None if self.args.get_int(name) < 0 else self.args.get_int(name)


stops_gradient("PriorBox")
