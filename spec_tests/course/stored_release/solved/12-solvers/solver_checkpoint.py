"""Save every so often

This operator sits in the training net and runs at every step, but seldom does anything.

    self.input(0).item()          the step counter
    self.args.get_int("every")    how many steps lie between two checkpoints
    self.db                       the file's name. If it has a % in it, as "at_%05d" has, then
                                  Python's `self.db % step` fills in the step.
    self.save(name)               writes all the inputs to a file of that name

Check:  python -m exercises check solver-checkpoint
Stuck:  python -m exercises hint solver-checkpoint
"""

import numpy as np


class Checkpoint:  # Your methods go into the real class, which has the rest.
    """Save all the inputs whenever the first is a multiple of `every`. It fills a %d in `db`."""

    def run(self) -> None:
        step = np.asarray(self.input(0)).item()
        if step % self.args.get_int("every") == 0:
            self.save(self.db % step if "%" in self.db else self.db)
