"""The text that the character model learns from, and a simple model for it to beat.

opticks.txt.gz is Isaac Newton's "Opticks", in the fourth edition of 1730. It is in the public
domain everywhere. Suzanne Lybarger, steve harris, Josephine Paolucci and the Online Distributed
Proofreading Team transcribed it. The copy is src/testdata/Isaac.Newton-Opticks.txt of Debian's
package golang-1.19-src 1.19.8-2, compressed and otherwise unchanged.
"""

from __future__ import annotations

import gzip
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_FILE = gzip.decompress(Path(__file__).with_name("opticks.txt.gz").read_bytes()).decode("utf-8")
# The transcribers' credit comes before the title, and their underscores mark italics.
TEXT = " ".join(_FILE[_FILE.index("OPTICKS") :].replace("_", "").split())
ALPHABET = "".join(sorted(set(TEXT)))


def encode(text: str) -> NDArray[np.int32]:
    """Replace each character by its position in ALPHABET."""
    if unknown := set(text) - set(ALPHABET):
        raise ValueError(f"The book has no {min(unknown)!r}, so the model has no token for it.")
    return np.array([ALPHABET.index(character) for character in text], np.int32)


def decode(tokens: Iterable[int]) -> str:
    """Undo `encode`."""
    return "".join(ALPHABET[token] for token in tokens)


def load() -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the tokens of the first nine tenths, to train on, and of the last, to test on."""
    tokens, cut = encode(TEXT), len(TEXT) * 9 // 10
    return tokens[:cut], tokens[cut:]


def trigram_loss(train: NDArray[np.int32], test: NDArray[np.int32]) -> float:
    """Return the loss on `test` of guessing by what followed the last two tokens in `train`.

    A little is added to each count, so that nothing is thought impossible. Several amounts are
    tried, and the best result is returned.
    """
    counts = np.zeros([max(train.max(), test.max()) + 1] * 3)
    np.add.at(counts, (train[:-2], train[1:-1], train[2:]), 1)
    losses = []
    for little in (0.003, 0.01, 0.03, 0.1, 0.3):
        chances = (counts + little) / (counts + little).sum(axis=2, keepdims=True)
        losses.append(-np.log(chances[test[:-2], test[1:-1], test[2:]]).mean())
    return float(min(losses))
