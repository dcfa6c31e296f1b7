import re

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.cli import demo, main
from minicaffe.data import CLASSES, fashion_mnist

pytestmark = pytest.mark.spec("PKG-2")


def test_it_learns_and_saves_what_it_learned(capsys, tmp_path):
    path = str(tmp_path / "my weights.minidb")
    assert main(["demo", "--save", path]) == 0
    last_line = capsys.readouterr().out.splitlines()[-1]
    accuracy = float(re.fullmatch(r"test accuracy: (0\.\d{3})", last_line)[1])
    assert accuracy >= 0.82

    workspace.ResetWorkspace()
    workspace.RunOperatorOnce(core.CreateOperator("Load", [], [], db=path, load_all=True))
    assert len(workspace.Blobs()) == 8
    assert demo.accuracy() == pytest.approx(accuracy)


def test_the_seed_decides_the_result():
    def weights(seed):
        assert main(["demo", "--iterations", "2", "--seed", seed]) == 0
        return workspace.FetchBlob("conv1_w")

    np.testing.assert_array_equal(weights("3"), weights("3"))
    assert not np.array_equal(weights("3"), weights("4"))


@pytest.mark.parametrize(
    "flags",
    [["--iterations", "0"], ["--seed", "-1"], ["--save", "no/such/folder"], ["--save", "."]],
)
def test_a_wrong_call_is_refused_before_training(capsys, flags):
    assert main(["demo", *flags]) == 2
    output = capsys.readouterr()
    assert flags[0] in output.err.splitlines()[-1]
    assert not output.out


def test_the_sample_has_no_test_image_among_the_training_ones():
    (train, train_labels), (test, test_labels) = fashion_mnist("train"), fashion_mnist("test")
    assert (train.shape, test.shape) == ((4000, 1, 28, 28), (1000, 1, 28, 28))
    assert set(train_labels) == set(test_labels) == set(range(len(CLASSES)))
    assert not {image.tobytes() for image in train} & {image.tobytes() for image in test}
    with pytest.raises(ValueError, match='"train" and "test"'):
        fashion_mnist("validation")
