"""The example program gives what `transformers` does, as record_distilgpt2.py recorded it."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from docs.examples.transformer import frameworks, gpt, gpt2
from exercises.content.stages import SOLVED
from spec_tests.harness.requirements import ROOT

pytestmark = [pytest.mark.spec("LM-3"), pytest.mark.needs("hub")]


@pytest.fixture(scope="module")
def recorded():
    with np.load(Path(__file__).with_name("distilgpt2.npz")) as file:
        return dict(file)


@pytest.fixture(scope="module")
def folder():
    return gpt2.find(gpt2.MODEL)


@pytest.fixture(params=["minicaffe", "mycaffe"])
def fw(request, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield frameworks.learners(SOLVED) if request.param == "mycaffe" else frameworks.ours()
    for name in ("attention", "mycaffe"):
        sys.modules.pop(name, None)


def run(*words):
    command = [sys.executable, "-X", "utf8", "-m", gpt2.__name__, *map(str, words)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


def test_the_logits_and_the_greedy_tokens_are_those_of_transformers(fw, folder, recorded):
    reader = gpt.Reader(fw, gpt2.load(fw, folder))
    scores = reader.read(recorded["tokens0"])
    np.testing.assert_allclose(scores, recorded["all_logits"], rtol=0, atol=1e-3)
    assert len(recorded["tokens4"]) > 3 * reader.PIECE
    for number in range(5):
        reader.forget()
        tokens = recorded[f"tokens{number}"]
        logits, written = recorded[f"logits{number}"], recorded[f"written{number}"]
        for expected, token in zip(logits, written, strict=True):
            scores = reader.read(tokens)
            np.testing.assert_allclose(scores[:: recorded["stride"]], expected, rtol=0, atol=1e-3)
            assert scores.argmax() == token
            tokens = [token]


def test_the_prompts_are_cut_into_the_same_tokens(folder, recorded):
    tokenizer = gpt2.load_tokenizer(folder)
    for number in range(5):
        tokens = tokenizer.encode(str(recorded[f"prompt{number}"])).ids
        assert list(tokens) == recorded[f"tokens{number}"].tolist()


@pytest.mark.parametrize("where", ["hub", "folder", "course"])
def test_the_program_prints_the_same_text(where, folder, recorded):
    more = {"hub": [], "folder": ["--model", folder], "course": ["--mycaffe", SOLVED]}[where]
    result = run(recorded["prompt3"], "--temperature", 0, "--tokens", 20, *more)
    assert result.stdout == f"{recorded['prompt3']}{recorded['text3']}\n", result.stderr


def test_a_folder_that_holds_no_gpt2_is_refused(folder, tmp_path):
    def refusal():
        result = run("Hello", "--model", tmp_path)
        assert result.returncode == 1 and "Traceback" not in result.stderr
        return result.stderr

    assert "has no config.json" in refusal()
    config = json.loads((folder / "config.json").read_bytes())
    for name in gpt2.FILES:
        (tmp_path / name).write_text(json.dumps({**config, "model_type": "bert"}), encoding="utf-8")
    assert "model_type is 'bert'" in refusal()
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8")
    other = {"something": np.zeros(1, np.float32)}
    importlib.import_module("safetensors.numpy").save_file(other, tmp_path / "model.safetensors")
    assert "wte.weight" in refusal()
