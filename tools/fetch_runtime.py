"""Fetch what the site needs to run code in a browser, with npm and pip, into build/runtime.

python tools/fetch_runtime.py
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sitegen import runtime

PYODIDE_FILES = (
    "pyodide.mjs",
    "pyodide.asm.mjs",
    "pyodide.asm.wasm",
    "pyodide-lock.json",
    "python_stdlib.zip",
)
# The Python inside the Pyodide that package.json pins.
PLATFORM = ("--platform", "pyemscripten_2026_0_wasm32", "--python-version", "3.14")
PYODIDE_NOTICE = "pyodide: Mozilla Public License 2.0. Source: https://github.com/pyodide/pyodide"


def fetch_from_npm(npm: str, scratch: Path, output: Path) -> None:
    """Copy Pyodide, and bundle the editor into one file."""
    for name in runtime.PIN_FILES:
        shutil.copy(runtime.PINS / name, scratch)
    install = ["ci", "--ignore-scripts", "--no-audit", "--no-fund"]
    bundle = ["editor.js", "--bundle", "--minify", "--format=esm", "--log-level=warning"]
    for arguments in (install, ["exec", "--no", "--", "esbuild", *bundle, f"--outdir={output}"]):
        subprocess.run([npm, *arguments], cwd=scratch, check=True)
    packages = scratch / "node_modules"
    for name in PYODIDE_FILES:
        shutil.copy(packages / "pyodide" / name, output)
    licences = [
        f"{path.parent.relative_to(packages).as_posix()}:\n{path.read_text(encoding='utf-8')}"
        for path in sorted(packages.rglob("LICENSE"))
    ]
    (output / "licences.txt").write_text("\n\n".join([PYODIDE_NOTICE, *licences]), encoding="utf-8")


def fetch_wheels(output: Path) -> None:
    """Download numpy and the other libraries. Each wheel has its own licence inside."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *PLATFORM]
    pins = ["--require-hashes", "--requirement", str(runtime.PINS / "requirements.txt")]
    subprocess.run([*command, *pins, "--dest", str(output)], check=True)


def main() -> None:
    """Fill the cache, unless it holds this runtime already."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    cache = runtime.cache().resolve()
    if not cache.is_dir():
        npm = shutil.which("npm") or sys.exit("This needs npm, which comes with Node.js.")
        cache.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache.parent) as scratch:
            output = Path(scratch, "output")
            try:
                fetch_from_npm(npm, Path(scratch), output)
                fetch_wheels(output)
            except subprocess.CalledProcessError:
                sys.exit("The runtime was not fetched. The lines above say why.")
            output.rename(cache)  # only a whole runtime gets the name that a build looks for
    print(f"The runtime is in {cache}. The next build of the site will include it.")


if __name__ == "__main__":
    main()
