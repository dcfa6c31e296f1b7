"""Cut each stage's solution from the finished file, by taking the later stages back.

A later part may add to an earlier one's file. Its mycaffe_continued.py holds the additions to
mycaffe.py, from its first heading on. What is above that heading is only for the type checker.
"""

import ast
import functools
import re

from exercises.content.stages import PARTS, Edit, Stage, stages

CONTINUED = "_continued.py"


def files(solved: bool = False) -> dict[str, str]:
    """Return the text of each file of a new build folder, by its path there."""
    texts = {stage.text_file: stage.text for stage in stages()} | _finished()
    if not solved:
        texts |= {file: _opening_alone(file) for stage in stages() for file in stage.files}
    return texts


def solution(stage: Stage, file: str = "") -> str:
    """Return the stage's main file, or another of the learner's, as it is after the stage."""
    return _after(stage.number, file or stage.file)


def solution_before(stage: Stage, file: str = "") -> str:
    """Return the same, as it is at the start of the stage."""
    return _after(stage.number - 1, file or stage.file)


def solved_up_to(number: int) -> dict[str, str]:
    """Return all the learner's files as they are after the stage with that number."""
    return {file: _after(number, file) for stage in stages() for file in stage.files}


def apply(edit: Edit, text: str) -> str:
    """Make an edit, which must apply at exactly one place."""
    if edit.old:
        if text.count(edit.old) != 1:
            raise ValueError(f"The solution has {edit.old!r} {text.count(edit.old)} times.")
        return text.replace(edit.old, edit.new)
    if edit.name.startswith("# -- "):
        start = text.index(f"\n{edit.name}") + 1
        return text[:start] + edit.new + text[text.find("\n# -- ", start) + 1 or len(text) :]
    lines, is_c = text.splitlines(keepends=True), text.startswith("//")
    first, end = _c_lines(text, edit.name) if is_c else _python_lines(text, edit.name)
    # A comment goes with what it describes.
    while lines[first - 1].lstrip().startswith("//" if is_c else "#"):
        first -= 1
    return "".join([*lines[:first], edit.new, *lines[end:]])


@functools.cache
def _finished() -> dict[str, str]:
    texts: dict[str, str] = {}
    for part in PARTS:
        if part.stages:
            texts[part.readme_file] = (part.content / "README.md").read_text(encoding="utf-8")
        for path in sorted([*part.solved.rglob("*.py"), *part.solved.glob("*.cu")]):
            name, text = path.relative_to(part.solved).as_posix(), path.read_text(encoding="utf-8")
            if name.endswith(CONTINUED):
                texts[name.replace(CONTINUED, ".py")] += "\n\n" + text[text.index("# -- ") :]
            else:
                texts[name] = text
    return texts


@functools.cache
def _after(number: int, file: str) -> str:
    editing = [stage for stage in stages() if file in stage.files]
    later = next((stage for stage in editing if stage.number > number), None)
    if later is None:
        return _finished()[file]
    if later == editing[0]:
        return _opening_alone(file)
    text = _after(later.number, file)
    added = (name.rpartition(":") for name in later.adds)
    for edit in (*later.undo, *(Edit("", name=name, file=place) for place, _, name in added)):
        if (edit.file or later.file) == file:
            text = apply(edit, text)
    return _tidy(text)


def _c_lines(text: str, name: str) -> tuple[int, int]:
    """Return the range of lines that define a name, in a file of CUDA C."""
    one_line = rf"#define {name}\b.*|\w.*\b{name}\b.*;(?: *//.*)?$"
    found = re.search(rf"(?m)^(?:{one_line}|\w.*\b{name}\b(?s:.*?)^}}.*)", text)
    if found is None:
        raise ValueError(f"The solution does not define {name}.")
    return text.count("\n", 0, found.start()), text.count("\n", 0, found.end()) + 1


def _python_lines(text: str, name: str) -> tuple[int, int]:
    node = _definition(ast.parse(text), name)
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return first - 1, node.end_lineno or first


def _definition(scope: ast.AST, name: str) -> ast.stmt:
    """Find the function, class or assignment that makes a name such as "Net.Proto"."""
    outer, _, inner = name.partition(".")
    node: ast.stmt
    for node in getattr(scope, "body", []):
        targets = getattr(node, "targets", [getattr(node, "target", None)])
        if outer in (getattr(node, "name", None), getattr(targets[0], "id", None)):
            return _definition(node, inner) if inner else node
    raise ValueError(f"The solution does not define {name}.")


def _opening_alone(file: str) -> str:
    """Return a file's docstring, or in CUDA C its first comment."""
    text = _finished()[file]
    if file.endswith(".cu"):
        return text.partition("\n\n")[0] + "\n"
    return "".join(text.splitlines(keepends=True)[: ast.parse(text).body[0].end_lineno])


def _tidy(text: str) -> str:
    """Remove the imports, headings and blank lines that belonged to what was cut."""
    if text.startswith("//"):
        text = re.sub(r"(?m)(^// -- .*\n+)+\Z", "", text)
        return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"
    tree = ast.parse(text)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | {"annotations"}
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):  # one with a comment is left as it is
            line = ast.unparse(node) + "\n"
            node.names = [alias for alias in node.names if (alias.asname or alias.name) in used]
            text = text.replace(line, ast.unparse(node) + "\n" if node.names else "", 1)
    text = re.sub(r"(?m)(^# -- .*\n+)+\Z", "", text)
    text = re.sub(r"\n{3,}(?= )", "\n\n", text)
    return re.sub(r"\n{4,}", "\n\n\n", text).rstrip() + "\n"
