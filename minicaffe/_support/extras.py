"""Optional packages, loaded when a feature first needs them."""

import importlib
from typing import Any

from minicaffe.errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    """Import a module that one of minicaffe's extras installs, or say which extra that is."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs "{module}", from the "{extra}" extra. '
            f'In a clone of minicaffe, run: pip install -e ".[{extra}]"'
        ) from error
