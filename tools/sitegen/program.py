"""A program on a page, and running it: some steps that share one process and one empty folder."""

import ast
import contextlib
import html
import io
import json
import os
import shlex
import subprocess
import sys
import tempfile
import traceback
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import minicaffe
from sitegen import needs, pictures
from sitegen.paths import DOCS

Kind = Literal["python", "picture", "data", "console", "file"]
COMMANDS = {"minicaffe": [sys.executable, "-m", "minicaffe"], "python": [sys.executable]}
SECONDS_FOR_A_COMMAND = 300


@dataclass(frozen=True)
class Step:
    """One block of a page. `name` is a file's; a step that `fails` shows its error."""

    kind: Kind
    text: str
    name: str = ""
    fails: bool = False
    shown: bool = False


@dataclass
class Program:
    """The steps in order, and what they need in order to run."""

    page: str
    number: int
    steps: list[Step] = field(default_factory=list)
    needs: set[str] = field(default_factory=set)

    def missing(self) -> list[str]:
        """Return what the program needs and this machine lacks."""
        return sorted(need for need in self.needs if not needs.is_met(need))

    def step_name(self, index: int = -1) -> str:
        """Return the anchor of a step on its page, by default that of the latest."""
        return f"step-{self.number}-{index % len(self.steps)}"

    def placeholder(self) -> str:
        """Return what holds the place of the latest step's result until it is known."""
        return f"<!--result {self.page} {self.number} {len(self.steps) - 1}-->"


class StepError(Exception):
    """A step did not do what its page says."""


def run(program: Program) -> list[str]:
    """Run a program, and return each step's result as HTML. It spoils the process it runs in."""
    if missing := program.missing():
        note = f"<p class='not-run'>Not run: the site was built without {', '.join(missing)}.</p>"
        return ["" if step.kind == "file" else note for step in program.steps]
    # Nothing here may change a result: a reader who copies the program must get the same one.
    os.environ.update(COLUMNS="88", NO_COLOR="1", PYTHONUNBUFFERED="1", OPENBLAS_NUM_THREADS="1")
    minicaffe.set_num_threads(1)
    pictures.set_style()
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    variables: dict[str, object] = {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ.update(needs.follow_advice(program.needs, Path(folder)))
        sys.path[:0] = [folder, str((DOCS / program.page).parent)]
        return [run_step(step, variables) for step in program.steps]


def run_step(step: Step, variables: dict[str, object]) -> str:
    """Run one step, and return its result as HTML."""
    if step.kind == "file":
        Path(step.name).parent.mkdir(parents=True, exist_ok=True)
        Path(step.name).write_text(step.text + "\n", encoding="utf-8")
        return ""
    if step.kind == "console":
        lines = step.text.replace("\\\n", " ").splitlines()
        return as_output("".join(run_command(line, step.fails) for line in lines))
    printed, value = run_python(step, variables)
    if step.kind == "picture":
        return pictures.to_html(value)
    if step.kind == "data":
        return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return as_output(printed, "output error" if step.fails else "output")


def run_python(step: Step, variables: dict[str, object]) -> tuple[str, object]:
    """Return what some code prints, and the value of its last line if that is an expression."""
    printed, value, failed = io.StringIO(), None, False
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            module = ast.parse(step.text)
            last = module.body[-1]
            if isinstance(last, ast.Expr):
                module.body.pop()
            exec(compile(module, "<page>", "exec"), variables)
            if isinstance(last, ast.Expr):
                value = eval(compile(ast.Expression(last.value), "<page>", "eval"), variables)
        except (Exception, SystemExit) as error:
            # Only the library's own refusals count: a renamed function is not a lesson.
            if not (step.fails and isinstance(error, minicaffe.MinicaffeError)):
                raise StepError(f"{step.text}\n\n{traceback.format_exc()}") from None
            print(f"{type(error).__name__}: {error}")
            failed = True
    if step.fails and not failed:
        raise StepError(f"{step.text}\n\nThis should fail, and did not.")
    return printed.getvalue(), value


def run_command(line: str, fails: bool) -> str:
    """Return what a `minicaffe` or `python` command prints."""
    name, *arguments = shlex.split(line.removeprefix("$ "), comments=True)
    result = subprocess.run(
        [*COMMANDS[name], *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=SECONDS_FOR_A_COMMAND,
    )
    if (result.returncode != 0) != fails:
        raise StepError(f"{line}\n\nended with status {result.returncode}:\n{result.stdout}")
    return result.stdout


def as_output(printed: str, style: str = "output") -> str:
    """Return printed text as HTML, without the name of the temporary folder."""
    text = html.escape(printed.replace(os.getcwd() + os.sep, "").rstrip())
    return f'<div class="{style}"><pre tabindex="0"><samp>{text}</samp></pre></div>' if text else ""
