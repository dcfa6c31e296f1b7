"""Bring a folder that an earlier release made up to date with the package.

A file is judged by what it holds, and not by the age of its folder: a browser or a submission may
have no course.json, and a learner may paste an old answer into a new folder. So every command
migrates first, and a second migration changes nothing.
"""

import functools
import json
from contextlib import suppress
from pathlib import Path

from exercises import CourseError
from exercises.content.chapters import exercises
from exercises.folder import renames
from exercises.folder.files import Folder, digest, read_text, write_text


@functools.cache
def given() -> frozenset[str]:
    """Return the digest of each file that `start` wrote in any release."""
    by_release = json.loads(Path(__file__).with_name("given.json").read_text(encoding="utf-8"))
    return frozenset(" ".join(line for lines in by_release.values() for line in lines).split())


def migrate(folder: Folder) -> list[str]:
    """Rewrite each file that uses a moved name, keep a copy of it, and say what was done."""
    done = []
    # A folder that cannot be written still checks, since `Folder.read` applies the same changes.
    with suppress(OSError), folder.noting() as progress:
        old = _texts(folder)
        new = {path: renames.applied(path.name, text) for path, text in old.items()}
        outdated = [path for path in old if new[path] != old[path]]
        for path, text in old.items():
            key = folder.key(path)
            if digest(text) in given() or digest(text) == progress.given.get(key):
                progress.given[key] = digest(new[path])
        for exercise in exercises() if outdated else ():
            path = folder.file(exercise)
            if path in outdated and progress.passed.get(exercise.name) == digest(old[path]):
                progress.passed[exercise.name] = folder.fingerprint(exercise)
        folder.store(progress)  # first, so that a migration which is cut short loses no pass
        for path in outdated:
            copy = folder.keep_copy(path)
            write_text(path, new[path])
            done.append(f"migrated  {path} to minicaffe's new names; the old file is {copy}")
    return done


def _texts(folder: Folder) -> dict[Path, str]:
    """Return the code in a folder, apart from the copies that are kept there."""
    texts = {}
    for pattern in ("[0-9][0-9]-*/**/*.py", "[0-9][0-9]-*/*.cu", "build/*.py"):
        for path in filter(Path.is_file, sorted(folder.path.glob(pattern))):
            with suppress(CourseError, OSError):  # The check of that file will say what is wrong.
                texts[path] = read_text(path)
    return texts
