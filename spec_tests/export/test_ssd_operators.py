"""PriorBox and DetectionOutput at their edges, on cases small enough to work by hand."""

import numpy as np
import pytest

from minicaffe import core, workspace
from spec_tests.harness.running import assert_close, floats, normal, refused

pytestmark = [pytest.mark.spec("EXPORT-4"), pytest.mark.cpu]

VARIANCES = [0.1, 0.1, 0.2, 0.2]
WHOLE, HALF, APART = (0, 0, 1, 1), (0, 0, 1, 0.5), (2, 2, 3, 3)


@pytest.fixture
def kept(run):
    """Give boxes of one class their scores, and return the boxes that are reported."""

    def detect(boxes, scores, **args):
        priors = np.array([[np.ravel(boxes), VARIANCES * len(boxes)]], np.float32)
        inputs = [0 * priors[:, 0], np.array([scores], np.float32), priors]
        found = run("DetectionOutput", inputs, num_classes=1, background=-1, **args)[0, 0]
        return [tuple(row[3:]) for row in found if row[1] == 0]

    return detect


@pytest.mark.parametrize(
    ("image", "steps", "boxes"),
    [
        (
            [0.0, 0.0],
            [0.0, 0.0],
            [[0.21875, 0.475, 0.28125, 0.525], [0.71875, 0.475, 0.78125, 0.525]],
        ),
        ([1.0, 0.5], [0.5, 0.25], [[0, 0, 0.5, 0.5], [0.5, 0, 1, 0.5]]),
    ],
    ids=["fitted to an image 8 wide and 5 high", "given in fractions"],
)
def test_priors_lie_at_the_middle_of_each_step(run, rng, image, steps, boxes):
    inputs = [normal(rng, 1, 4, 1, 2), normal(rng, 1, 3, 5, 8)]
    args = {"sizes": [0.5, 0.25], "variances": VARIANCES, "image": image, "steps": steps}
    assert_close(run("PriorBox", inputs, **args), np.array([[np.ravel(boxes), VARIANCES * 2]]))
    with refused("pairs of sizes"):
        run("PriorBox", inputs, **{**args, "sizes": [0.5, 0.25, 0.5]})


def test_an_overlap_at_the_limit_is_allowed_and_a_score_at_the_limit_is_not(kept):
    assert kept([WHOLE, HALF], [0.75, 0.5], max_overlap=0.5) == [WHOLE, HALF]
    assert kept([WHOLE, HALF], [0.75, 0.5], max_overlap=0.49) == [WHOLE]
    assert kept([WHOLE, APART], [0.75, 0.5], min_score=0.5) == [WHOLE]


def test_eta_leaves_a_threshold_of_one_half_alone(kept):
    assert kept([WHOLE, HALF], [0.75, 0.5], max_overlap=0.5, eta=0.5) == [WHOLE, HALF]


@pytest.mark.parametrize("limit", ["top_k", "keep_top_k"])
@pytest.mark.parametrize("count", [0, 1, 25])
def test_of_boxes_with_equal_scores_the_earlier_are_kept(kept, rng, limit, count):
    boxes, scores = [(n, 0, n + 1, 1) for n in range(70)], rng.choice([0.25, 0.5, 0.75], 70)
    best = sorted(range(70), key=lambda n: -scores[n])[:count]
    assert kept(boxes, scores, **{limit: count}) == [boxes[n] for n in best]


def overlap(a, b):
    common = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return common / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common)


@pytest.mark.parametrize(
    ("top_k", "keep_top_k", "eta"), [(-1, -1, 1), (70, 90, 1), (80, 999, 0.97)]
)
def test_many_boxes_give_what_taking_them_one_by_one_gives(run, rng, top_k, keep_top_k, eta):
    corners = rng.random((100, 2))
    boxes, scores = np.c_[corners, corners + rng.uniform(0.3, 0.5, (100, 2))], rng.random((100, 3))
    expected = []
    for label in range(3):
        chosen, limit = [], 0.6
        for n in np.argsort(-scores[:, label])[: top_k if top_k > 0 else None]:
            if scores[n, label] > 0.1 and all(overlap(boxes[n], boxes[m]) <= limit for m in chosen):
                chosen.append(n)
                limit *= eta if limit > 0.5 else 1
        expected += [(0, label, scores[n, label], *boxes[n]) for n in chosen]
    expected = sorted(expected, key=lambda row: -row[2])[: keep_top_k if keep_top_k > 0 else None]
    priors = np.float32([[boxes.ravel(), VARIANCES * 100]])
    inputs = [0 * priors[:, 0], np.float32([scores.ravel()]), priors]
    args = {"top_k": top_k, "keep_top_k": keep_top_k, "eta": float(eta), "max_overlap": 0.6}
    found = run("DetectionOutput", inputs, num_classes=3, background=-1, min_score=0.1, **args)
    assert_close(found[0, 0], np.array(expected))


@pytest.mark.parametrize("shape", [(1, 2), (1, 3, 8), (1, 2, 6), (1, 2, 8, 1)])
def test_priors_of_another_shape_are_refused(run, shape):
    inputs = [np.zeros((1, 8), np.float32), floats(1, 1)[None], np.zeros(shape, np.float32)]
    with refused("PriorBox"):
        run("DetectionOutput", inputs, num_classes=1)


def test_the_inferred_shape_is_that_of_finding_nothing():
    net = core.Net("detector")
    net.DetectionOutput(["offsets", "scores", "priors"], "found", num_classes=5)
    given = {"offsets": [3, 8], "scores": [3, 10], "priors": [1, 2, 8]}
    shapes, _ = workspace.InferShapesAndTypes([net], given)
    assert shapes["found"] == [1, 1, 3, 7]
