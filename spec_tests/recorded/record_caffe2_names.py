"""Record the names that real Caffe2 has, so that minicaffe can say which it leaves out.

caffe2-python -m spec_tests.recorded.record_caffe2_names [FOLDER]
"""

import inspect
import json
import sys
from pathlib import Path

from caffe2.python import brew, core, model_helper, optimizer, workspace

PACKAGE = Path(__file__).parents[2] / "minicaffe"


def names_in(owner):
    """Its public names, less those that it only imports from outside Caffe2."""
    for name, value in vars(owner).items():
        home = getattr(value, "__module__", None) or "caffe2"
        if name[0] != "_" and home.startswith("caffe2") and not inspect.ismodule(value):
            yield name


if __name__ == "__main__":
    names = {
        "operators": [name for name in core._REGISTERED_OPERATORS if "_ENGINE_" not in name],
        "brew": [*brew._registry, "Register", "has_helper"],
        "core": names_in(core),
        "optimizer": names_in(optimizer),
        "workspace": names_in(workspace),
        "Net": names_in(core.Net),
        "BlobReference": names_in(core.BlobReference),
        "ModelHelper": names_in(model_helper.ModelHelper),
    }
    table = {place: " ".join(sorted(found)) for place, found in names.items()}
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else PACKAGE
    (folder / "caffe2_names.json").write_text(json.dumps(table, indent=1) + "\n", encoding="utf-8")
