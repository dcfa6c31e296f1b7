"""Reading an LMDB with the `lmdb` package, in a second process that runs this file.

The package cannot be used in our own. It trusts the file, so a half-copied one kills the process,
and it cannot open a database that the user's program has open. This file imports nothing of
minicaffe's, so that the second process starts quickly.
"""

import atexit
import operator
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

Record = tuple[bytes, bytes]  # a key and its value
ZEROS = bytes(1500)
UNFINISHED = "data.mdb is cut short or damaged, as an unfinished copy is"
# glibc would give each chunk's memory back to the system, and be slow to get it again.
KEEP_MEMORY = dict.fromkeys(["MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"], str(2**24))

# These go by the parent's id, so that a forked program starts a second process of its own.
_processes: dict[int, Any] = {}
_locks: dict[int, threading.Lock] = {}


def take(records: Iterable[Record], size: int) -> list[Record]:
    """Return the next records, until they fill `size` bytes."""
    chunk = []
    for record in records:
        chunk.append(record)
        size -= len(record[1]) + 200  # Python's own cost for each record
        if size <= 0:
            break
    return chunk


def read_chunk(folder: bytes, after: bytes, size: int) -> list[Record] | str:
    """Return the records that follow the key `after`, or else the reason why they are unreadable.

    The database is closed again at once, so a writer is never kept from reusing its pages.
    """
    import lmdb

    # A writer would have made the lock file. A database that we may only read is not locked.
    lock = os.access(os.path.join(folder, b"lock.mdb"), os.W_OK)
    try:
        with lmdb.open(folder, readonly=True, lock=lock) as database, database.begin() as snapshot:
            cursor = snapshot.cursor()
            found = cursor.set_range(after) and (cursor.key() != after or cursor.next())
            chunk = take(cursor, size) if found else []
            # The package does not check the pages of a large value, so it takes zeros for one.
            if any(value.startswith(ZEROS) for _, value in chunk):
                with open(os.path.join(folder, b"data.mdb"), "rb") as file:
                    file.seek(database.info()["last_pgno"] * database.stat()["psize"])
                    if file.read(len(ZEROS)) == ZEROS:
                        return UNFINISHED
    except lmdb.MapResizedError:  # A writer made it grow just as it was opened.
        return read_chunk(folder, after, size)
    except lmdb.Error as error:
        return f"data.mdb is cut short or damaged, or cannot be opened ({error})"
    keys = [after, *(key for key, _ in chunk)]
    rising = all(map(operator.lt, keys, keys[1:]))
    return chunk if rising else "data.mdb is damaged, or has several values for a key (dupsort)"


def fetch_chunk(folder: bytes, after: bytes, size: int) -> list[Record] | str:
    """Call `read_chunk` in the second process, which is started if it is not running."""
    with _locks.setdefault(os.getpid(), threading.Lock()):
        try:
            if (process := _processes.get(os.getpid())) is None or process.poll() is not None:
                process = _processes[os.getpid()] = _start()
            process.stdin.write(pickle.dumps((folder, after, size)))
            process.stdin.flush()
            answer: list[Record] | str = pickle.load(process.stdout)
        except BaseException as error:  # It has died, or the pipe holds half of an answer.
            _stop()
            if isinstance(error, EOFError | pickle.UnpicklingError):
                return UNFINISHED
            raise
    return answer


def _start() -> Any:
    return subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **KEEP_MEMORY, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # The terminal's signals are meant for the parent.
        pipesize=2**20,
    )


@atexit.register
def _stop() -> None:
    if process := _processes.pop(os.getpid(), None):
        with suppress(OSError), process:  # Leaving this block closes the pipes and waits.
            process.kill()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends Ctrl-C to both processes.
    while True:  # until the parent ends, and there is nothing more to load
        writer = pickle.Pickler(sys.stdout.buffer)
        writer.fast = True  # No object appears twice, so it need not remember them.
        writer.dump(read_chunk(*pickle.load(sys.stdin.buffer)))
        sys.stdout.flush()
