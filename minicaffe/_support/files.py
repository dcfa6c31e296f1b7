"""Reading a file, and writing one whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from minicaffe.errors import FileError, quote

FilePath = str | os.PathLike[str]


def read_bytes(path: FilePath) -> bytes:
    """Return the contents of a file."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {quote(path)}: {error.strerror}.") from error
    except ValueError as error:  # a name with a NUL, or with letters that the locale lacks
        raise FileError(f"Cannot read {quote(path)}: {error}.") from error


@contextmanager
def atomic_write(path: FilePath) -> Iterator[Path]:
    """Give a temporary path to write, and rename it to `path` if the block ends well.

    A rename within one folder is all or nothing, so a kill or a full disk leaves whatever was
    at `path` as it was.
    """
    target = Path(path).resolve()
    if os.path.exists(target) and not (target.is_file() or target.is_dir()):
        raise FileError(f"Cannot write {quote(path)}: it is not an ordinary file.")  # /dev/null
    temporary = target.parent / f".{uuid.uuid4().hex}.partial"
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise FileError(f"Cannot write {quote(path)}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
