"""The transformer on real Caffe2 and on a GPU, its writing, and the text that it learns from."""

import itertools
import math
import subprocess

import numpy as np
import pytest

from docs.examples.transformer import frameworks, gpt, opticks
from minicaffe import core, workspace
from spec_tests.part_one.language_model import random_parameters, scores_of

SIZES = gpt.Sizes(vocabulary=11, context=6, width=8, heads=2, blocks=2)
PARAMETERS = random_parameters(gpt.parameter_shapes(SIZES))
IN_CAFFE2 = """
import sys
import numpy as np
from caffe2.python import workspace

for name, value in np.load("inputs.npz").items():
    workspace.FeedBlob(name, value)
workspace.RunNetOnce(open("net.pb", "rb").read())
np.savez("outputs.npz", **{name: workspace.FetchBlob(name) for name in sys.argv[1:]})
"""


@pytest.fixture
def fw():
    for name, value in PARAMETERS.items():
        workspace.FeedBlob(name, value)
    return frameworks.ours()


@pytest.mark.spec("LM-1")
@pytest.mark.needs("caffe")
def test_real_caffe2_runs_our_net_and_its_backward_pass(fw, rng, tmp_path):
    net = gpt.loss_net(fw, SIZES, batch=3)
    gradient_of = net.AddGradientOperators(["loss"])
    gpt.feed_windows(fw, SIZES, rng.integers(SIZES.vocabulary, size=(3, SIZES.context + 1)))
    np.savez(tmp_path / "inputs.npz", **{name: fw.FetchBlob(name) for name in fw.Blobs()})
    (tmp_path / "net.pb").write_bytes(net.Proto().SerializeToString())
    names = ["scores", "loss", *(str(gradient_of[name]) for name in PARAMETERS)]
    subprocess.run(["caffe2-python", "-c", IN_CAFFE2, *names], cwd=tmp_path, check=True)
    fw.RunNetOnce(net)
    with np.load(tmp_path / "outputs.npz") as theirs:
        for name in names:
            np.testing.assert_allclose(fw.FetchBlob(name), theirs[name], 1e-4, 1e-5, err_msg=name)


def learn_to_count(fw):
    """Return the losses on 0, 1, ..., 10, 0, 1, ..., and how the model then goes on from 3, 4."""
    losses = list(gpt.train(fw, SIZES, np.arange(200) % 11, steps=40, batch=4, rate=0.03))
    return losses, list(itertools.islice(gpt.write(fw, SIZES, [3, 4], temperature=0), 12))


@pytest.mark.spec("LM-1")
def test_it_learns_to_count(fw):
    losses, written = learn_to_count(fw)
    assert losses[0] > 2 and losses[-1] < 0.3
    assert written == [n % 11 for n in range(5, 17)]


@pytest.mark.spec("LM-2")
def test_writing_between_steps_does_not_change_the_training(fw):
    def training():
        return gpt.train(fw, SIZES, np.arange(200) % 11, steps=4, batch=3)

    undisturbed, losses = list(training()), []
    for loss in training():
        losses.append(loss)
        next(gpt.write(fw, SIZES, [3, 4]))
    assert losses == undisturbed


@pytest.mark.spec("LM-1")
@pytest.mark.gpu
def test_it_trains_and_writes_on_a_gpu_as_on_the_cpu(fw, device_option):
    losses, written = learn_to_count(fw)
    workspace.ResetWorkspace()
    with core.DeviceScope(device_option):
        gpu_losses, gpu_written = learn_to_count(fw)
        net = gpt.loss_net(fw, SIZES, batch=1)
    assert all(op.device_option == device_option for op in net.Proto().op)
    np.testing.assert_allclose(gpu_losses[:10], losses[:10], rtol=1e-3)
    assert gpu_losses[-1] < 0.3 and gpu_written == written


@pytest.mark.spec("LM-2")
@pytest.mark.parametrize("piece", [1, 2, 4])
def test_a_long_prompt_is_read_in_pieces_and_can_be_forgotten(fw, piece, monkeypatch):
    monkeypatch.setattr(gpt.Reader, "PIECE", piece)
    reader = gpt.Reader(fw, SIZES)
    for tokens in ([4, 9, 0, 4, 7], [2, 10, 1, 1, 5, 3]):
        reader.forget()
        expected = scores_of(PARAMETERS, SIZES, tokens)[-1]
        np.testing.assert_allclose(reader.read(tokens), expected, atol=1e-4)


@pytest.mark.spec("LM-2")
def test_reading_nothing_or_too_much_is_refused_and_changes_nothing(fw):
    reader = gpt.Reader(fw, SIZES)
    reader.read([4, 9, 0, 4])
    for tokens in ([], [1, 2, 3]):
        with pytest.raises(ValueError, match="from 1 to 2 more"):
            reader.read(tokens)
    expected = scores_of(PARAMETERS, SIZES, [4, 9, 0, 4, 7])[-1]
    np.testing.assert_allclose(reader.read([7]), expected, atol=1e-4)


@pytest.mark.spec("LM-2")
def test_a_full_context_is_followed_by_its_latest_half(fw):
    prompt = [8, 8, 2, 10, 1, 7, 5, 3]
    first, second = itertools.islice(gpt.write(fw, SIZES, prompt, temperature=0), 2)
    assert first == scores_of(PARAMETERS, SIZES, prompt[-6:])[-1].argmax()
    expected = scores_of(PARAMETERS, SIZES, [5, 3, first])[-1]
    assert second == expected.argmax()
    np.testing.assert_allclose(fw.FetchBlob("scores")[0], expected, atol=1e-4)


@pytest.mark.spec("LM-2")
@pytest.mark.parametrize(("temperature", "share"), [(1, 3 / 4), (0.5, 9 / 10), (1e-30, 1), (0, 1)])
def test_tokens_are_drawn_by_their_softmax(temperature, share, rng):
    scores = np.array([500, 500 + math.log(3)], np.float32)
    draws = [gpt.choose(scores, temperature, rng) for _ in range(2000)]
    assert np.mean(draws) == pytest.approx(share, abs=0.03)


@pytest.mark.spec("LM-4")
def test_the_text_is_cut_in_two_with_nothing_shared():
    train, test = opticks.load()
    assert opticks.decode(train) + opticks.decode(test) == opticks.TEXT
    assert opticks.TEXT.startswith("OPTICKS: OR, A TREATISE") and len(train) // len(test) in (8, 9)
    with pytest.raises(ValueError, match="no '張'"):
        opticks.encode("a張")


@pytest.mark.spec("LM-4")
def test_the_trigram_model_knows_what_two_tokens_can_tell(rng):
    a, b = rng.integers(4, size=(2, 20_000))
    assert opticks.trigram_loss(a, b) == pytest.approx(math.log(4), abs=0.01)
    pattern = np.tile([0, 0, 1, 1], 500)  # one token tells nothing of the next, and two tell all
    assert opticks.trigram_loss(pattern, pattern[1:]) < 0.001
