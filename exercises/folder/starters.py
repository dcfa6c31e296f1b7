"""A learner's file, made from the project's source: blank, solved, or with a mistake in it."""

import ast
import textwrap
from collections.abc import Sequence

from exercises import CourseError
from exercises.content import source
from exercises.content.chapters import Edit, Exercise, Target

BLANK = "raise NotImplementedError  # Replace this line with your code."
BLANK_KERNEL = "// Your code goes here."


def starter(exercise: Exercise) -> str:
    """Return the file that a learner begins with."""
    if exercise.start is not None:
        return edited(exercise, exercise.start)
    blank = BLANK
    if exercise.is_cuda:
        gives_nothing = " void " in source.definition(exercise.targets[0]).head
        blank = BLANK_KERNEL if gives_nothing else f"{BLANK_KERNEL}\nreturn 0;"
    return _heading(exercise) + code(exercise.targets, [blank] * len(exercise.targets))


def solution(exercise: Exercise) -> str:
    """Return the same file with the project's own code in it."""
    return edited(exercise, None)


def edited(exercise: Exercise, edit: Edit | None) -> str:
    """Return the solution with a change made to it."""
    described = exercise.kind != "debug"  # a class's docstring may have the very formula to mend
    return _heading(exercise) + code(exercise.targets, bodies(exercise.targets, edit), described)


def bodies(targets: Sequence[Target], edit: Edit | None = None) -> list[str]:
    """Return the project's body for each function, after an edit if there is one."""
    texts = [source.definition(target).body for target in targets]
    if edit is None:
        return texts
    if not edit.old:
        return [edit.new.strip("\n"), *texts[1:]]
    for index, text in enumerate(texts):
        if edit.old in text:
            texts[index] = text.replace(edit.old, edit.new, 1)
            return texts
    raise CourseError(
        f"The course changes {edit.old!r} in {targets[0].name} of {targets[0].path}, where it no "
        "longer is. Bring that exercise in exercises/content/inside/ up to date with the source."
    )


def code(targets: Sequence[Target], texts: Sequence[str], described: bool = True) -> str:
    """Write out functions with the given bodies, under the imports that the real ones need."""
    heads = [source.definition(target).head for target in targets]
    if not targets[0].path.endswith(".py"):
        kernels = zip(heads, texts, strict=True)
        return "\n".join(f"{head}\n{textwrap.indent(text, '  ')}\n}}\n" for head, text in kernels)

    blocks: dict[str, list[str]] = {}  # each function or class, by its name
    for target, head, text in zip(targets, heads, texts, strict=True):
        owner, _, method = target.name.partition(".")
        if owner not in blocks:
            blocks[owner] = [_class_head(target, described)] if method else []
        blocks[owner].append(f"{head}\n{textwrap.indent(text, ' ' * (8 if method else 4))}")
    parts = ["\n".join(source.import_lines(targets)), *map("\n\n".join, blocks.values())]
    return "\n\n\n".join(part for part in parts if part) + "\n"


def _class_head(target: Target, described: bool) -> str:
    """Begin a class. Its docstring comes along if the method has none, as an operator's `run`."""
    described = described and '"""' not in source.definition(target).head
    name, docstring = (
        target.name.partition(".")[0],
        source.class_docstring(target) if described else "",
    )
    head = f"class {name}:  # Your methods go into the real class, which has the rest."
    closing = '\n"""' if "\n" in docstring else '"""'
    return head + textwrap.indent(f'\n"""{docstring}{closing}' if docstring else "", "    ")


def _heading(exercise: Exercise) -> str:
    text = (
        f"{exercise.title}\n\n{exercise.task}\n\n"
        f"Check:  python -m exercises check {exercise.name}\n"
        f"Stuck:  python -m exercises hint {exercise.name}\n"
    )
    if exercise.is_cuda:
        return "".join(f"// {line}".rstrip() + "\n" for line in text.splitlines()) + "\n"
    prefix = "r" if "\\" in text else ""
    return f'{prefix}"""{text}"""\n\n'


def without_heading(exercise: Exercise, text: str) -> str:
    """Return the code of a learner's file, less the task that stands above it."""
    _, found, rest = text.partition(f"python -m exercises hint {exercise.name}\n")
    return rest.removeprefix('"""').strip("\n") if found else text


def is_unwritten(exercise: Exercise, text: str) -> bool:
    """Say whether any of an exercise's functions is still as the starter had it."""
    if exercise.is_cuda:
        return text == starter(exercise)
    theirs, ours = source.parsed(text), ast.parse(starter(exercise))

    def body(tree: ast.Module, target: Target) -> list[str]:
        node = source.find(tree, target.name)
        lines = source.statements(node) if isinstance(node, ast.FunctionDef) else []
        return [ast.dump(line) for line in lines]

    return any(body(theirs, target) == body(ours, target) for target in exercise.targets)
