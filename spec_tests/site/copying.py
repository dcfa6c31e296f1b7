"""Copying a built page's blocks as a reader would, and running them with no help from the site."""

import html
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from sitegen import needs

from spec_tests.harness.requirements import ROOT

STEP = re.compile(r'<div (?=[^>]*\bclass="[^"]*\bstep\b)([^>]*)>.*?<code>(.*?)</code>', re.DOTALL)
NEXT_BLOCK = "=== the next block ==="
# What a reader cannot get without an extra.
EXTRA_MODULES = {"data": ["PIL", "lmdb", "h5py"], "onnx": ["onnx"]}
TIMES = re.compile(r"[\d.,]+ ?(?:[mµu]?s|seconds|images/s)\b")


def as_text(markup):
    return html.unescape(re.sub("<.*?>", "", markup))


def programs(page):
    """Each program of a built page: a list of its steps' attributes, `text` and `output`."""
    markup, found = page.read_text(encoding="utf-8"), {}
    for attributes, code in STEP.findall(markup):
        step = dict(re.findall(r'(?:data-)?(\w+)="(.*?)"', attributes), text=as_text(code))
        shown = rf'id="{step["id"]}-ran"><div class="output.*?<samp>(.*?)</samp>'
        output = re.search(shown, markup, re.DOTALL)
        step["output"] = as_text(output[1]) if output else ""
        note = markup[: markup.index(attributes)].rpartition("<p")[2]
        step["timed"] = "your numbers will differ" in note
        found.setdefault(step["program"], []).append(step)
    return list(found.values())


def as_python(step):
    """Python for what a reader does with a block: paste it, save it, or give it to a shell."""
    if step["kind"] == "file":
        return f"_save({step['file']!r}, {step['text']!r})"
    if step["kind"] == "console":
        shell = f"_subprocess.run(['sh', '-ec', {step['text']!r}])"
        return f"assert bool({shell}.returncode) == {'fails' in step}"
    if "fails" in step:
        return f"try:\n{textwrap.indent(step['text'], '    ')}\nexcept Exception:\n    _print_exc()"
    return step["text"]


def run_copied(steps, folder, absent):
    """Run some steps in one plain interpreter in `folder`, and return what each printed."""
    declared = set(steps[-1].get("needs", "").split())
    for extra in set() if "dev" in declared else set(EXTRA_MODULES) - declared:
        for module in EXTRA_MODULES[extra]:
            (absent / f"{module}.py").write_text(f"raise ImportError('needs the {extra} extra')")
    script = absent / "copied.py"
    script.write_text(
        "import subprocess as _subprocess\nfrom pathlib import Path as _Path\n"
        "from traceback import print_exc as _print_exc\n"
        "def _save(name, text):\n    _Path(name).parent.mkdir(parents=True, exist_ok=True)\n"
        "    _Path(name).write_text(text, encoding='utf-8')\n"
        + f"\nprint({NEXT_BLOCK!r})\n".join(map(as_python, steps)),
        encoding="utf-8",
    )
    environment = {
        **{key: value for key, value in os.environ.items() if not key.startswith("MINICAFFE")},
        **needs.follow_advice(declared, folder),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(map(str, [absent, folder, ROOT])),
        "PYTHONUNBUFFERED": "1",
        "COLUMNS": "88",
    }
    result = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stdout
    return result.stdout.replace(f"{folder}{os.sep}", "").split(f"{NEXT_BLOCK}\n")


def lines_missing(shown, printed, timed=False):
    """The shown lines that were not printed, times aside.

    A terminal puts a traceback before an error, and a file's name before a warning.
    """
    if timed:  # a table of times, which may be in their order
        shown, printed = (
            {*re.sub(r"[\d.% ]+", "", text).splitlines()} for text in (shown, printed)
        )
        return sorted(shown - printed)
    remaining = iter(TIMES.sub("", printed).splitlines())
    wanted = [line.strip() for line in TIMES.sub("", shown).splitlines()]
    return [line for line in wanted if not any(one.rstrip().endswith(line) for one in remaining)]
