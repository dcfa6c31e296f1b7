"""Where each context's random generator starts. A generator is a seed and an index."""

import itertools
import os
from collections import Counter

import numpy as np

_serial_numbers = itertools.count()


class _Seed:
    """The seed of every context that has none of its own, and the indexes in use under it."""

    def __init__(self, value: int | None) -> None:
        self.value, self.serial_number = value, next(_serial_numbers)
        self.entropy = np.random.SeedSequence(value).entropy
        self._indexes, self._highest = itertools.count(), -1
        self._kept: Counter[int] = Counter()  # the indexes of contexts from before this seed

    def new_index(self) -> int:
        """Return an index for a new context."""
        self._highest = index = next(i for i in self._indexes if i not in self._kept)
        return index

    def keep(self, index: int) -> list[int]:
        """Let an older context keep its index, with a second number if another has that index."""
        others = self._kept[index] + (index <= self._highest)
        self._kept[index] += 1
        return [index, others] if others else [index]


_seed = _Seed(None)


def seed(value: int | None) -> None:
    """Make what follows repeatable: the same calls after the same seed give the same numbers."""
    global _seed
    _seed = _Seed(value)


if hasattr(os, "register_at_fork"):  # with no seed, forked workers must not all draw alike
    os.register_at_fork(after_in_child=lambda: seed(None) if _seed.value is None else None)


class RandomSource:
    """One context's generator, which is made at first use and again after each `seed`."""

    def __init__(self, own_seed: int | None, index: int) -> None:
        self._own_seed = own_seed
        self._index = _seed.new_index() if own_seed is None else index
        self._serial_number = _seed.serial_number
        self._generator: np.random.Generator | None = None

    def generator(self) -> np.random.Generator:
        """Return the generator."""
        reseeded = self._own_seed is None and self._serial_number != _seed.serial_number
        if self._generator is None or reseeded:
            entropy = _seed.entropy if self._own_seed is None else self._own_seed
            key = _seed.keep(self._index) if reseeded else [self._index]
            start = np.random.SeedSequence(entropy, spawn_key=key)
            self._generator, self._serial_number = np.random.default_rng(start), _seed.serial_number
        return self._generator
