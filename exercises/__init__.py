"""The course: build a framework from an empty file, and then write the parts of minicaffe.

`cli` parses the commands, `commands` carries them out, and `report` words the results. They use:

    content/    the texts, solved files, demos and finales, and the modules that read them
    folder/     a learner's folder: its starters, its progress and its migration
    checking/   running an answer, and saying what is wrong with it
    teaching/   grading a class

Nothing here imports minicaffe until the learner's code is in it.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


class CourseError(Exception):
    """Something that the learner can put right. The message says how."""
