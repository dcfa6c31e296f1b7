"""The earlier import paths of modules and names that have moved. They all still work."""

import pkgutil
import sys
from types import ModuleType

# For each package: an earlier path within it, and today's path within minicaffe.
MOVED = {
    "minicaffe": {
        "arguments": "_support.arguments",
        "extras": "_support.extras",
        "files": "_support.files",
        "images": "_support.images",
        "names": "_support.names",
        "serialization": "_support.serialization",
        "settings": "_support.settings",
    },
}


def keep_old_paths(package: str) -> None:
    """Make each earlier path in a package lead to the same object as today's path."""
    for old, new in MOVED[package].items():
        moved = pkgutil.resolve_name(f"minicaffe.{new}")
        owner, _, name = f"{package}.{old}".rpartition(".")
        setattr(sys.modules[owner], name, moved)
        if isinstance(moved, ModuleType):
            sys.modules[f"{package}.{old}"] = moved
