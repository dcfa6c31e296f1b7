"""Expanding a page: its `{% directives %}`, its blocks of code to run, and its `[[links]]`."""

import re
import shlex
import textwrap
from collections.abc import Callable
from pathlib import PurePosixPath

from sitegen import listings, needs, requirements, symbols
from sitegen.course import places
from sitegen.markup import fenced, figure, folded, shown_step
from sitegen.paths import PageError, link, read
from sitegen.program import Kind, Program, Step
from sitegen.traces import TRACES

PIECE = re.compile(
    r"^(?P<indent> *)(?:(?P<fence>```+)(?P<head>[^\n]*)\n(?P<code>.*?)^(?P=indent)(?P=fence)$"
    r"|\{% (?P<directive>[^\n]*) %\}$)"
    r"|`[^`\n]+`"  # code within a sentence stays as it is
    r"|\[\[(?P<link>[A-Z]+-\d+[a-z]?|\w+/[\w/.]+(?: [\w.]+)?)(?:\|(?P<text>[^\]\n]+))?\]\]",
    re.MULTILINE | re.DOTALL,
)
SWITCHES = {
    "continue",
    "fails",
    "fragment",
    "hidden",
    "outline",
    "picture",
    "quiet",
    "run",
    "timed",
}
SETTINGS = {"file", "from", "needs", "title", "to"}
TIMED = "It measures times, so your numbers will differ."


class Words:
    """What follows a directive or a fence: plain words, switches, and settings such as to="x"."""

    def __init__(self, text: str) -> None:
        self.plain: list[str] = []
        self.options: dict[str, str] = {}
        for word in shlex.split(text):
            key, _, value = word.partition("=")
            if word in SWITCHES or (value and key in SETTINGS):
                self.options[key] = value or key
            else:
                self.plain.append(word)

    def __getitem__(self, option: str) -> str:
        return self.options.get(option, "")


class Expansion:
    """One page being expanded. It gathers the programs to run and the files to list."""

    def __init__(self, page: str) -> None:
        self.page = page
        self.programs: list[Program] = []
        self.listed: set[str] = set()

    def expand(self, markdown: str) -> str:
        """Return the page as ordinary Markdown."""
        if self.page.startswith("spec/"):
            markdown = re.sub(
                rf"{requirements.HEADING.pattern}(?s:.*?)(?=^## |\Z)",
                lambda section: f"{section[0]}\n{{% tests {section[1]} %}}\n\n",
                markdown,
                flags=re.MULTILINE,
            )
        return PIECE.sub(self._piece, markdown)

    def _piece(self, match: re.Match[str]) -> str:
        try:
            if match["link"]:
                return self._link(match["text"], *match["link"].split())
            if match["directive"]:
                expanded = self._directive(*match["directive"].split(" ", 1))
            elif match["fence"] and re.match(r"python|console run|\w+ file=", match["head"]):
                expanded = self._block(Words(match["head"]), textwrap.dedent(match["code"]))
            else:
                return match[0]
        except PageError as error:
            raise PageError(f"{self.page}: {match[0].splitlines()[0]}: {error.message}") from None
        return textwrap.indent(expanded, match["indent"])

    def _directive(self, name: str, rest: str = "") -> str:
        directives: dict[str, Callable[[Words], str]] = {
            "source": self._source,
            "program": self._program,
            "file": self._file,
            "requirements": self._requirements,
            "tests": self._tests,
            "exercises": self._exercises,
            "widget": self._widget,
        }
        if name not in directives:
            raise PageError(f"the directives are {', '.join(directives)}")
        return directives[name](Words(rest))

    def _listing(self, path: str, line: int = 1) -> str:
        """Return the address of a line in the listing of a file."""
        self.listed.add(path)
        return link(self.page, listings.page_of(path)) + (f"#L-{line}" if line > 1 else "")

    def _link(self, text: str | None, target: str, name: str = "") -> str:
        """Link to a requirement, a file, or a name in a file."""
        if "/" not in target:
            page = requirements.select(target)[0].page
            return f"[{text or target}]({link(self.page, page)}#{target})"
        address = self._listing(target, symbols.quote(target, name).line)
        return f"[{text or f'`{name or target}`'}]({address})"

    def _source(self, words: Words) -> str:
        path, *names = words.plain
        pieces = [
            symbols.quote(path, name, words["from"], words["to"], bool(words["outline"]))
            for name in names or [""]
        ]
        code = fenced(listings.language_of(path), "\n\n".join(piece.text for piece in pieces))
        caption = f"[{path}]({self._listing(path, pieces[0].line)})".replace("_", r"\_")
        caption += "".join(f" · `{name}`" for name in names)
        return f'<div class="source" markdown>\n\n{caption}\n\n{code}\n\n</div>\n'

    def _program(self, words: Words) -> str:
        path, *words.plain = words.plain
        words.plain.insert(0, "python")
        words.options.setdefault("title", path)
        return self._block(words, read(path))

    def _file(self, words: Words) -> str:
        path = words.plain[0]
        words.plain = [listings.language_of(path)]
        words.options.setdefault("file", PurePosixPath(path).name)
        return self._block(words, read(path))

    def _block(self, words: Words, code: str) -> str:
        """Make a step of a block of code, and return the block with room for its result."""
        (language, *caption), code = words.plain, code.rstrip()
        if words["fragment"]:
            return fenced(language, code, words["title"])
        if caption and not words["picture"]:
            raise PageError(f"{caption[0]} is not one of {', '.join(sorted(SWITCHES | SETTINGS))}")
        kind: Kind = "file" if words["file"] else "console" if words["run"] else "python"
        # A reader cannot run the later steps without a file, so a hidden one is only folded away.
        is_shown = kind == "file" or not (words["hidden"] or words["picture"])
        step = Step(
            "picture" if caption else kind, code, words["file"], bool(words["fails"]), is_shown
        )
        program = self._program_for(words)
        new_needs = sorted(set(filter(None, words["needs"].split(","))))
        notes = [*map(needs.advice, new_needs), *[TIMED] * bool(words["timed"])]
        program.steps.append(step)
        program.needs.update(new_needs)
        result = program.placeholder()
        if words["picture"]:
            return figure(program, " ".join(caption))
        language = "sh" if words["run"] else language
        shown = shown_step(program, language, words["title"], notes) if is_shown else ""
        if is_shown and words["hidden"]:
            shown = folded(f"The file {step.name}", shown)
        if words["quiet"]:  # the step must still be waited for, in case it fails
            result = f"<template>{result}</template>"
        return f'{shown}\n\n<div class="ran" id="{program.step_name()}-ran">{result}</div>\n'

    def _program_for(self, words: Words) -> Program:
        """Return the page's latest program if a block continues it, and else a new one."""
        if not words["continue"]:
            self.programs.append(Program(self.page, len(self.programs)))
        elif not self.programs:
            raise PageError("there is no program to continue")
        return self.programs[-1]

    def _requirements(self, words: Words) -> str:
        chosen = [one for wanted in words.plain for one in requirements.select(wanted)]
        return "".join(f"- {self._link(None, one.id)}: {one.title}\n" for one in chosen)

    def _tests(self, words: Words) -> str:
        id = words.plain[0]
        tests = requirements.functions(id)
        if not tests:
            return f"`pytest --spec {id}` runs its tests.\n{{ .aside }}"
        text = "".join(f"{line}\n\n" for line in requirements.how_to_run(id))
        for test in tests:
            sentence = re.sub(r"\bTest|\btest_", "", test.name).replace("_", " ").replace(".", ": ")
            text += f"- [{sentence}]({self._listing(test.path, test.line)})\n"
        return folded("Its tests, and how to run them", text, "tests")

    def _exercises(self, words: Words) -> str:
        return places.exercises(words.plain[0], self.page)

    def _widget(self, words: Words) -> str:
        """Record a trace, for a script in docs/assets/widgets to show."""
        name = words.plain[0]
        if name not in TRACES:
            raise PageError(f"the widgets are {', '.join(TRACES)}")
        program = Program(self.page, len(self.programs))
        program.steps.append(Step("data", f"from sitegen.traces import TRACES\nTRACES[{name!r}]()"))
        self.programs.append(program)
        data = f'<script type="application/json">{program.placeholder()}</script>'
        return f'<div class="widget" data-widget="{name}" data-search-exclude>{data}</div>\n'
