"""Stage 14: LeNet and its training loop. Under pytest, the solved lenet.py runs on --impl."""

import numpy as np
import pytest

from spec_tests.part_one.expecting import expect, expect_equal, trying
from spec_tests.part_one.formulas import sample

pytestmark = pytest.mark.spec("CORE-14")
FILE = "lenet.py"


def test_the_net_is_convolutional(answer):
    with trying("predict_net().Proto().op"):
        types = [op.type for op in answer.predict_net().Proto().op]
        enough = types.count("Conv") >= 2 and types.count("MaxPool") >= 2 and "FC" in types
        expect(enough, "at least two Conv, two MaxPool and one FC", ", ".join(types))
        fills = [name for name in types if name.endswith("Fill")]
        note = "A fill would replace what has been learnt. Fills belong in the init net."
        expect(not fills, "no fill", ", ".join(fills), note, "predict_net")


@pytest.mark.needs("slow")
def test_it_learns_to_tell_clothes_apart(fw, answer):
    images, labels = sample("test")
    with trying("train(images, labels) on 4,000 pictures, then predict_net() on 1,000 others"):
        fw.ResetWorkspace()
        answer.train(*sample("train"))
        net, guesses = answer.predict_net(), []
        for batch in np.split(images, 10):
            fw.FeedBlob("data", batch)
            fw.RunNetOnce(net)
            scores = fw.FetchBlob("scores")
            expect_equal(scores.shape, (100, 10), "the shape of scores", blame="predict_net")
            guesses.extend(scores.argmax(axis=1))
        accuracy = np.mean(guesses == labels)
        note = 'See "If it does not learn" in the text.'
        expect(accuracy >= 0.82, "an accuracy of 0.82 or more", f"{accuracy:.3f}", note, "train")
