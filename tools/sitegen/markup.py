"""The Markdown for a block of code, a step of a program, and a picture."""

import html
import textwrap
from collections.abc import Iterable, Mapping

from sitegen import needs
from sitegen.paths import PageError
from sitegen.program import Program


def fenced(language: str, code: str, title: str = "", attributes: str = "") -> str:
    """Return a block of code. `attributes` are written as for the `attr_list` extension."""
    attributes += f' title="{title}"' if title else ""
    return f"````{{.{language} {attributes}}}\n{code}\n````"


def folded(title: str, markdown: str, style: str = "example") -> str:
    """Return some Markdown that is shown only when its title is clicked."""
    return f'??? {style} "{title}"\n\n{textwrap.indent(markdown, "    ")}\n\n'


def data_attributes(data: Mapping[str, object]) -> str:
    """Write the values that a script reads from an element, leaving out the empty ones."""
    return " ".join(f'data-{key}="{html.escape(str(one))}"' for key, one in data.items() if one)


def shown_step(program: Program, language: str, title: str, advice: Iterable[str]) -> str:
    """Show a program's latest step, under a note of all that a reader must do before running it.

    The attributes are for docs/assets/running/programs.js, and for the test that copies the page.
    """
    step, name = program.steps[-1], program.step_name()
    first = next(index for index, earlier in enumerate(program.steps) if earlier.shown)
    notes = list(advice)
    if step.kind != "file" and first < len(program.steps) - 1:
        start = program.step_name(first)
        notes.insert(0, f"This continues the blocks above, from [this one](#{start}).")
    data = {
        "program": str(program.number),
        "kind": step.kind,
        "file": step.name,
        "fails": "yes" * step.fails,
        "needs": " ".join(sorted(program.needs)),
        "lacks": needs.lacked_by_a_browser(program.needs),
    }
    note = f"{' '.join(notes)}\n{{ .step-note }}\n\n" if notes else ""
    title = title or (step.name and f"Save as {step.name}")
    return note + fenced(language, step.text, title, f".step #{name} {data_attributes(data)}")


def figure(program: Program, caption: str) -> str:
    """Return the picture of a program's latest step over its caption, which is Markdown."""
    if not caption:
        raise PageError("a picture needs a caption")
    label = html.escape(caption.replace("`", ""))
    return (
        f'<div class="picture" role="img" tabindex="0" aria-label="{label}" '
        f'data-program="{program.number}">{program.placeholder()}</div>\n\n'
        f"{caption}\n{{ .caption }}\n"
    )
