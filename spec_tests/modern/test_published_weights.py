"""The solved GPT class, with distilgpt2's weights, gives what `transformers` does."""

import subprocess
import sys

import numpy as np
import pytest

from docs.examples.transformer import eager_gpt2, gpt2
from spec_tests.harness.requirements import ROOT

pytestmark = pytest.mark.spec("MODERN-22")
RECORDED = ROOT / "spec_tests" / "transformer" / "distilgpt2.npz"


def run(*words):
    command = [sys.executable, "-B", "-X", "utf8", "-m", eager_gpt2.__name__, *map(str, words)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


@pytest.mark.needs("hub")
def test_the_scores_are_those_of_transformers(mytorch):
    model, _ = eager_gpt2.load(mytorch, gpt2.find(gpt2.MODEL))
    with np.load(RECORDED) as recorded, mytorch.no_grad():
        scores = model(mytorch.tensor(recorded["tokens0"][None])).numpy()[0, -1]
        np.testing.assert_allclose(scores, recorded["all_logits"], rtol=0, atol=1e-3)


@pytest.mark.needs("hub")
def test_the_program_prints_the_same_text(solved_folder):
    with np.load(RECORDED) as recorded:
        result = run(solved_folder, recorded["prompt3"], "--temperature", 0, "--tokens", 20)
        assert result.stdout == f"{recorded['prompt3']}{recorded['text3']}\n", result.stderr


def test_the_program_names_a_folder_that_has_no_gpt(tmp_path):
    assert "has no mytorch.py" in run(tmp_path, "Hello").stderr
    (tmp_path / "mytorch.py").touch()
    assert "no GPT yet" in run(tmp_path, "Hello").stderr
