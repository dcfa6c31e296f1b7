"""Cut each stage's solution from the finished file, by taking the later stages back."""

import ast
import functools
import re

from exercises.content.stages import HERE, SOLVED, Edit, Stage, stages


def files(solved: bool = False) -> dict[str, str]:
    """Return the text of each file of a new build folder, by its path there."""
    texts = {"README.md": (HERE / "README.md").read_text(encoding="utf-8")}
    texts |= {stage.text_file: stage.text for stage in stages()}
    for path in sorted(SOLVED.rglob("*.py")):
        texts[path.relative_to(SOLVED).as_posix()] = path.read_text(encoding="utf-8")
    if not solved:
        texts |= {stage.file: _docstring_alone(stage.file) for stage in stages()}
    return texts


@functools.cache
def solution(stage: Stage) -> str:
    """Return the stage's file as it stands at the end of the stage."""
    later = [one for one in stages() if one.file == stage.file and one.number > stage.number]
    if not later:
        return (SOLVED / stage.file).read_text(encoding="utf-8")
    text = solution(later[0])
    for edit in (*later[0].undo, *(Edit("", name=name) for name in later[0].adds)):
        text = apply(edit, text)
    return _tidy(text)


def solution_before(stage: Stage) -> str:
    """Return the stage's file as it stands at the start of the stage."""
    earlier = [one for one in stages() if one.file == stage.file and one.number < stage.number]
    return solution(earlier[-1]) if earlier else _docstring_alone(stage.file)


def apply(edit: Edit, text: str) -> str:
    """Make an edit, which must apply at exactly one place."""
    if edit.old:
        if text.count(edit.old) != 1:
            raise ValueError(f"The solution has {edit.old!r} {text.count(edit.old)} times.")
        return text.replace(edit.old, edit.new)
    lines = text.splitlines(keepends=True)
    node = _definition(ast.parse(text), edit.name)
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1
    while lines[first - 1].lstrip().startswith("#"):  # a comment goes with what it describes
        first -= 1
    return "".join([*lines[:first], edit.new, *lines[node.end_lineno :]])


def _definition(scope: ast.AST, name: str) -> ast.stmt:
    """Find the function, class or assignment that makes a name such as "Net.Proto"."""
    outer, _, inner = name.partition(".")
    node: ast.stmt
    for node in getattr(scope, "body", []):
        targets = getattr(node, "targets", [getattr(node, "target", None)])
        if outer in (getattr(node, "name", None), getattr(targets[0], "id", None)):
            return _definition(node, inner) if inner else node
    raise ValueError(f"The solution does not define {name}.")


def _docstring_alone(file: str) -> str:
    text = (SOLVED / file).read_text(encoding="utf-8")
    return "".join(text.splitlines(keepends=True)[: ast.parse(text).body[0].end_lineno])


def _tidy(text: str) -> str:
    """Remove the imports, headings and blank lines that belonged to what was cut."""
    tree = ast.parse(text)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            line = ast.unparse(node) + "\n"
            node.names = [alias for alias in node.names if (alias.asname or alias.name) in used]
            text = text.replace(line, ast.unparse(node) + "\n" if node.names else "", 1)
    text = re.sub(r"(?m)(^# -- .*\n+)+\Z", "", text)
    text = re.sub(r"\n{3,}(?= )", "\n\n", text)
    return re.sub(r"\n{4,}", "\n\n\n", text).rstrip() + "\n"
