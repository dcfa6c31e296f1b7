"""The rows for the SSD detectors. They follow operators/detection.py, without its loops."""

from typing import Any

import numpy as np

from minicaffe.errors import NetError
from minicaffe.export.graph import Node, exports

FLOAT = 1  # ONNX's number for float32
LOWEST = float(np.finfo(np.float32).min)


@exports("PriorBox")
def prior_box(node: Node) -> Any:
    add, args = node.add, node.args
    sides = [add("Gather", add("Shape", x), [3, 2]) for x in node.inputs]
    grid, given = (add("Cast", x, to=FLOAT) for x in sides)
    image, steps = (np.array(args.get_floats(name), float) for name in ("image", "steps"))
    size = add("Add", add("Mul", given, (image <= 0) * 1.0), image)  # (width, height)
    step = add("Add", add("Mul", add("Div", size, grid), (steps <= 0) * 1.0), steps.clip(0))
    across, down = (add("Range", 0.0, add("Gather", grid, axis), 1.0) for axis in (0, 1))
    across = add("Mul", add("Reshape", across, [1, -1, 1, 1]), [1.0, 0.0])
    down = add("Mul", add("Reshape", down, [-1, 1, 1, 1]), [0.0, 1.0])
    centres = add("Mul", add("Add", add("Add", across, down), args.get_float("offset")), step)
    half = np.reshape(args.get_floats("sizes"), (-1, 2)) / 2
    corners = [add("Div", add("Add", centres, sign * half), size) for sign in (-1, 1)]
    boxes = add("Concat", *corners, axis=3)
    boxes = add("Clip", boxes, 0.0, 1.0) if args.get_bool("clip") else boxes
    variances = add("Add", add("Mul", boxes, 0.0), np.array(args.get_floats("variances"), float))
    return add("Concat", *(add("Reshape", x, [1, 1, -1]) for x in (boxes, variances)), axis=1)


def move_boxes(node: Node, sets: int) -> Any:
    """Return the boxes, of shape (image, class or 1, box, 4)."""
    add, code = node.add, node.args.get_str("code")
    both = add("Reshape", add("Gather", node.inputs[2], 0), [2, -1, 4])
    priors, variances = add("Gather", both, 0), add("Gather", both, 1)
    offsets = add("Transpose", add("Reshape", node.inputs[0], [0, -1, sets, 4]), perm=[0, 2, 1, 3])
    offsets = add("Mul", offsets, variances) if node.args.get_bool("use_variances") else offsets
    low, high = add("Split", priors, axis=1, outputs=2)
    size = add("Sub", high, low)
    if code != "CENTER_SIZE":
        factor = add("Concat", size, size, axis=1) if code == "CORNER_SIZE" else 1.0
        return add("Add", priors, add("Mul", offsets, factor))
    shift, growth = add("Split", offsets, axis=3, outputs=2)
    centre = add("Add", low, add("Mul", add("Add", shift, 0.5), size))
    half = add("Mul", add("Mul", add("Exp", growth), size), 0.5)
    return add("Concat", add("Sub", centre, half), add("Add", centre, half), axis=3)


@exports("DetectionOutput")
def detection_output(node: Node) -> Any:
    """Make a row for each of a class's best `top_k` boxes, and then pick those that stay."""
    add, args, classes = node.add, node.args, node.args.get_int("num_classes")
    if args.get_float("eta") != 1 and args.get_float("max_overlap") > 0.5:
        raise NetError("ONNX has no suppression whose threshold changes. Leave eta at 1.")

    def length(x: str, axis: int) -> Any:
        return add("Gather", add("Shape", x), [axis])

    def numbers(count: Any) -> Any:
        return add("Range", 0, add("Gather", count, 0), 1)

    def best(scores: str, axis: int, limit: str) -> Any:
        count = length(scores, axis)
        count = count if args.get_int(limit) < 0 else add("Min", count, [args.get_int(limit)])
        return add("TopK", scores, count, axis=axis, outputs=2)

    def rows_at(table: str, places: str, axis: int, width: int) -> Any:
        places = add("Tile", add("Unsqueeze", places, [axis + 1]), [1] * (axis + 1) + [width])
        return add("GatherElements", table, places, axis=axis)

    labels = np.setdiff1d(range(classes), args.get_int("background"))
    scores = add("Transpose", add("Reshape", node.inputs[1], [0, -1, classes]), perm=[0, 2, 1])
    scores, places = best(add("Gather", scores, labels, axis=1), 2, "top_k")  # (image, class, k)
    shared = args.get_bool("share_location")
    boxes = add("Gather", move_boxes(node, 1 if shared else classes), labels * (not shared), axis=1)
    boxes, k = rows_at(boxes, places, 2, 4), length(scores, 2)
    boxes = add("Clip", boxes, 0.0, 1.0) if args.get_bool("clip") else boxes
    # ONNX would turn a box with swapped corners round. To us it has no area.
    low, high = add("Split", boxes, axis=3, outputs=2)
    extents = add("Concat", low, add("Max", low, high), axis=3)

    # Each class of each image is a problem of its own. OpenCV takes no negative score, so a box's
    # rank stands in for it: k for the best, and 0 if its score is too low.
    min_score = max(args.get_float("min_score"), LOWEST)
    is_high = add("Cast", add("Greater", scores, min_score), to=FLOAT)
    ranks = add("Mul", is_high, add("Cast", add("Sub", k, numbers(k)), to=FLOAT))
    problems = (
        add("Reshape", extents, add("Concat", [-1], k, [4], axis=0)),
        add("Reshape", ranks, add("Concat", [-1, 1], k, axis=0)),
    )
    kept = add("NonMaxSuppression", *problems, k, [args.get_float("max_overlap")], [0.5])
    kept = add("Add", add("Mul", add("Gather", kept, 0, axis=1), k), add("Gather", kept, 2, axis=1))
    # A box that was suppressed gets the lowest score. Then the best of each image are taken.
    flat = add("Reshape", scores, [-1])
    all_lowest = add("Add", add("Mul", flat, 0.0), LOWEST)
    left = add("ScatterElements", all_lowest, kept, add("Gather", flat, kept))
    left = add("Flatten", add("Reshape", left, add("Shape", scores)), axis=1)  # (image, class × k)
    values, chosen = best(left, 1, "keep_top_k")
    stays = add("Cast", add("Greater", add("Reshape", values, [-1]), LOWEST), to=FLOAT)

    column = add("Unsqueeze", scores, [3])
    images = add("Cast", numbers(length(scores, 0)), to=FLOAT)
    zeros = add("Mul", column, 0.0)
    image_column = add("Add", zeros, add("Reshape", images, [-1, 1, 1, 1]))
    label_column = add("Add", zeros, labels.reshape(-1, 1, 1) * 1.0)
    rows = add("Concat", image_column, label_column, column, boxes, axis=3)
    rows = add("Reshape", rows_at(add("Reshape", rows, [0, -1, 7]), chosen, 1, 7), [-1, 7])
    # After those come the rows of -1, which stay only if no other does.
    blanks = add("Add", add("Mul", add("Reshape", images, [-1, 1]), np.eye(7)[0]), np.eye(7)[0] - 1)
    none_stay = add("Add", add("Mul", images, 0.0), add("Sub", 1.0, add("ReduceMax", stays)))
    picked = add("Reshape", add("NonZero", add("Concat", stays, none_stay, axis=0)), [-1])
    return add("Reshape", add("Gather", add("Concat", rows, blanks, axis=0), picked), [1, 1, -1, 7])
