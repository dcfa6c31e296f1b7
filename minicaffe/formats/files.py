"""Reading a file, and writing one whole or not at all."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from minicaffe.errors import FileError, quote

FilePath = str | os.PathLike[str]


@contextmanager
def reading(path: FilePath) -> Iterator[BinaryIO]:
    """Open a file to read its bytes, and turn the system's complaints into ours."""
    try:
        with open(path, "rb") as file:
            yield file
    except (OSError, ValueError) as error:  # The second is for a name that no file can have.
        message = f"Cannot read {quote(path)}: {getattr(error, 'strerror', None) or error}."
        if isinstance(error, FileNotFoundError) and not Path(path).is_absolute():
            message += f" A relative path starts from the working folder, {quote(Path.cwd())}."
        raise FileError(message) from error


def read_bytes(path: FilePath) -> bytes:
    """Return the contents of a file."""
    with reading(path) as file:
        return file.read()


def same_file(first: FilePath, second: FilePath) -> bool:
    """Say whether two paths lead to one file that exists, perhaps through links."""
    with suppress(OSError, ValueError):
        return os.path.samefile(first, second)
    return False


def check_output(path: FilePath, inputs: Iterable[FilePath | None] = ()) -> None:
    """Refuse a file that cannot be written, is read-only, or is one of a job's `inputs`.

    A command calls this before it does any work. An input may be None, or an LMDB's folder.
    """

    def refusal(cause: str) -> FileError:
        return FileError(f"Cannot write {quote(path)}: {cause}.")

    if os.path.isdir(path) or not os.path.basename(path):
        raise refusal("that is the name of a folder")
    if not os.path.exists(path):
        if "\0" in str(path) or not os.path.isdir(os.path.dirname(os.path.realpath(path))):
            raise refusal("its folder does not exist")
        return
    if not os.path.isfile(path):  # A rename would replace a pipe, or /dev/null.
        raise refusal("it is not an ordinary file")
    for source in filter(None, inputs):
        if any(same_file(path, Path(source, part)) for part in ("", "data.mdb", "lock.mdb")):
            raise refusal(f"it is also an input, {quote(source)}, which would be lost")
    if not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222):  # root passes the first
        raise refusal("it is read-only")


@contextmanager
def atomic_write(path: FilePath) -> Iterator[Path]:
    """Give a temporary path to write, and rename it to `path` if the block ends well.

    A rename within one folder is all or nothing, so a kill or a full disk leaves whatever was
    at `path` as it was. A file that is replaced keeps its mode, and a link to it stays a link.
    """
    check_output(path)
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".{uuid.uuid4().hex}.partial"
    try:
        mode = target.stat().st_mode & 0o777 if target.exists() else None
        temporary.touch(0o666 if mode is None else 0o600)  # The old file may be private.
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if mode is not None:
            temporary.chmod(mode)
        temporary.replace(target)
    except OSError as error:
        raise FileError(f"Cannot write {quote(path)}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
