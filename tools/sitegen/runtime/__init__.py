"""The runtime: Python for a browser, its libraries and an editor, which the site itself serves.

The other files in this folder pin it. `tools/fetch_runtime.py` fetches it into a cache, and a site
that is built while the cache is filled can run its programs and check the course.
"""

import hashlib
import io
import json
import os
import tempfile
import zipfile
from pathlib import Path

from in_browser.storage import STARTED

from exercises.folder.files import Folder
from sitegen.paths import ROOT

PINS = Path(__file__).parent
PIN_FILES = ("package.json", "package-lock.json", "requirements.txt", "editor.js")
# What the browser's Python gets of the repository. The course's checks are the spec suite's.
PROJECT = (
    "minicaffe/**/*",
    "exercises/**/*",
    "spec_tests/**/*",
    "docs/spec/*",
    "docs/examples/transformer/*",
    "conftest.py",
    "pyproject.toml",
    "tools/in_browser/*",
)


def fingerprint(data: bytes) -> str:
    """Name some contents, so that a browser never mistakes an older file for them."""
    return hashlib.sha256(data).hexdigest()[:12]


def cache() -> Path:
    """Return the folder of the runtime that is pinned now, whether or not it has been fetched."""
    pins = "".join((PINS / name).read_text(encoding="utf-8") for name in PIN_FILES)
    return Path(os.getenv("SITE_RUNTIME", ROOT / "build/runtime"), fingerprint(pins.encode()))


def is_fetched() -> bool:
    """Say whether this build can run code in a browser."""
    return cache().is_dir()


def project_archive() -> bytes:
    """Zip the source and a new course folder. The same source gives the same bytes."""
    paths = {path.relative_to(ROOT): path for pattern in PROJECT for path in ROOT.glob(pattern)}
    archive = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(archive, "w") as zipped:
        Folder(Path(scratch, STARTED.name)).start(solved=False)
        paths |= {path.relative_to(scratch): path for path in Path(scratch).rglob("*")}
        for name, path in sorted(paths.items()):
            if path.is_file() and path.suffix != ".pyc":
                entry = zipfile.ZipInfo(name.as_posix())
                zipped.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def site_files() -> dict[str, bytes]:
    """Return the runtime's files by their place in the site, with a manifest that lists them."""
    folder, project = cache(), project_archive()
    files = {f"{folder.name}/{path.name}": path.read_bytes() for path in folder.iterdir()}
    project_name = f"project-{fingerprint(project)}.zip"
    files[project_name] = project
    manifest = {
        "folder": f"{folder.name}/",
        "wheels": sorted(name for name in files if name.endswith(".whl")),
        "project": project_name,
        "bytes": sum(
            len(files[name]) for name in files if name.endswith((".whl", ".zip", ".wasm"))
        ),
    }
    files["manifest.json"] = json.dumps(manifest).encode()
    return {f"runtime/{name}": content for name, content in files.items()}
