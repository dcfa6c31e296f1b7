"""Part one of the course, in which the learner writes a framework from an empty file.

`stages/` has each stage's text, hints and wrong answers, which `catalog` reads. `solved-folder/`
is a learner's folder as it might be at the end, and `solutions` cuts each stage's answer from it.
`runner` checks a stage with the tests in spec_tests/core, and `culprit` finds the line to blame.
"""

from exercises.build.catalog import Stage, find_stage, stages
from exercises.build.runner import answers, check, run_demo
from exercises.build.solutions import files, solution, solution_before

__all__ = [
    "Stage",
    "stages",
    "find_stage",
    "files",
    "solution",
    "solution_before",
    "check",
    "run_demo",
    "answers",
]
