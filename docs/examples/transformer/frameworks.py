"""The frameworks that gpt.py can be handed as `fw`."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace

from docs.examples.transformer.gpt import Array, Framework


def ours() -> Framework:
    """Return minicaffe, with its names side by side. Within a DeviceScope it uses that device."""
    from minicaffe import core, workspace  # not at the top, so that a learner's run is all theirs
    from minicaffe.proto.caffe2_pb2 import DeviceOption

    def feed(name: str, value: Array) -> None:
        # Adam wants its counter on the CPU, wherever the rest is.
        workspace.FeedBlob(name, value, DeviceOption() if name == "steps" else None)

    return SimpleNamespace(**{**vars(workspace), "Net": core.Net, "FeedBlob": feed})


def learners(folder: Path) -> Framework:
    """Return the framework in a learner's build folder, as it is after the course's stage 15."""
    if not (folder / "attention.py").is_file():
        raise OSError(f"{folder} has no attention.py. Give the folder that holds mycaffe.py.")
    sys.path.insert(0, str(folder))
    importlib.import_module("attention")  # which adds its operators to mycaffe
    return importlib.import_module("mycaffe")
