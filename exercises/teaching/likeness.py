"""Recognise an answer that is the public solution, apart from comments, layout and local names."""

import ast
import functools
import re

from exercises.content import source, stage_solutions
from exercises.content.chapters import Exercise
from exercises.content.stages import Stage, stages
from exercises.content.tasks import Task
from exercises.folder import starters

# A shorter answer is often the same as ours by chance.
FEWEST_LINES = 5


def is_public_solution(task: Task, text: str) -> bool:
    """Say whether a learner's file has the course's own code for a task."""
    if isinstance(task, Stage):
        return _copied_share(task, text) > 2 / 3
    lines = [line for body in starters.bodies(task.targets) for line in body.splitlines()]
    code = [line for line in lines if not re.fullmatch(r"\s*([{}()]|#.*|//.*)?", line)]
    # Where the starter has the code already, everyone who finds the bug ends with ours.
    if len(code) < FEWEST_LINES or task.kind == "debug":
        return False
    return _outline(task, starters.solution(task)) == _outline(task, text)


def _outline(exercise: Exercise, text: str) -> list[str | None]:
    if not exercise.is_cuda:
        return [_functions(text).get(target.name) for target in exercise.targets]
    code = re.sub(r"//.*|/\*[\s\S]*?\*/", "", text)
    return [_renamed(code, set(re.findall(r"\b(?:int|float|T) (\w+)", code)))]


def _copied_share(stage: Stage, text: str) -> float:
    """Return how much of what a stage adds is in a file, as it is then or after a later stage."""
    before, after = (
        _functions(stage_solutions.solution_before(stage)),
        _functions(stage_solutions.solution(stage)),
    )
    added = {name: len(code) for name, code in after.items() if code != before.get(name)}
    later = [one for one in stages() if one.file == stage.file and one.number >= stage.number]
    versions = [_functions(stage_solutions.solution(one)) for one in later]
    theirs = set(_functions(text).values())
    copied = [name for name in added if any(one.get(name) in theirs for one in versions)]
    return sum(added[name] for name in copied) / max(sum(added.values()), 1)


@functools.lru_cache(maxsize=256)
def _functions(text: str) -> dict[str, str]:
    """Return the body of each function and method of a file, in a standard form."""
    tree = source.parsed(text)
    imported = {node.asname: node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = imported.get(node.id, node.id)
    scopes = [("", tree.body)]
    scopes += [(f"{node.name}.", node.body) for node in tree.body if isinstance(node, ast.ClassDef)]
    return {
        prefix + node.name: _standard_form(node)
        for prefix, body in scopes
        for node in body
        if isinstance(node, ast.FunctionDef)
    }


def _standard_form(function: ast.FunctionDef) -> str:
    inside = list(ast.walk(function))
    own = {node.arg for node in inside if isinstance(node, ast.arg)}
    own |= {n.id for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return _renamed("\n".join(map(ast.unparse, source.statements(function))), own)


def _renamed(code: str, names: set[str]) -> str:
    """Number some names in the order in which they appear, and drop the layout."""
    numbers: dict[str, str] = {}
    words = re.findall(r"\.?\w+|\S", code)
    return " ".join(numbers.setdefault(w, f"${len(numbers)}") if w in names else w for w in words)
