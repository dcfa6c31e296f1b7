"""The files of our solution that work only together.

Our other files use each other through the stages' interfaces alone, so they fit any design.
"""

from exercises.content.stages import Stage, stages

# Each of these uses names of the other file that no stage's interface has.
_USES = {"attention.py": "mycaffe.py", "compiler.py": "mytorch.py", "gpu.py": "kernels.cu"}


def after(number: int) -> dict[str, str]:
    """Return the file whose insides each of ours uses, after the stage with that number."""
    begun = {name for stage in stages()[:number] for name in stage.files}
    return {user: used for user, used in _USES.items() if {user, used} <= begun}


def at_reset(stage: Stage) -> dict[str, str]:
    """Return the pairs that starting a stage again would break, if it replaced only one file."""
    pairs = after(stage.number - 1).items()
    return {user: used for user, used in pairs if {user, used} & {*stage.files}}


def files_to_reset(stage: Stage) -> list[str]:
    """Return a stage's own files, and then any that must be replaced with them."""
    pairs = at_reset(stage)
    return list(dict.fromkeys([*stage.files, *pairs, *pairs.values()]))
