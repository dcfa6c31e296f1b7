"""Import minicaffe with a learner's code in place of its own.

A module that has an exercise in it is compiled from a copy in which that function's body is one
line: a call to the learner's. The project's body is never compiled, so no name leads to it; and
the learner's file runs as a module of its own, with its own helpers, imports and line numbers.
"""

import __future__

import ast
import importlib.abc
import importlib.util
import linecache
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple

from exercises import ROOT, CourseError
from exercises.checking.failure import how
from exercises.content import source
from exercises.content.chapters import Target


class Answer(NamedTuple):
    """The text of a file that defines some targets, and the absolute path to show for it."""

    targets: tuple[Target, ...]
    path: str
    text: str


class Splice(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """The importer of the modules that have answers in them. `calls` counts each one's calls."""

    def __init__(self, answers: Sequence[Answer]) -> None:
        self.answers = {target: answer for answer in answers for target in answer.targets}
        self.calls: Counter[Target] = Counter()
        self._functions: dict[Target, Callable[..., object]] = {}
        self._loaded: set[str] = set()
        self._code: dict[str, CodeType] = {}
        for path in {target.path for target in self.answers}:
            targets = [target for target in self.answers if target.path == path]
            self._code[targets[0].module] = _compile_without(targets)

    def install(self) -> None:
        """Take over the import of those modules, which must not have happened yet."""
        if "minicaffe" in sys.modules:
            raise RuntimeError("minicaffe was imported before the learner's code was put in.")
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._code:
            return None
        return importlib.util.spec_from_file_location(
            name, self._code[name].co_filename, loader=self, submodule_search_locations=None
        )

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__learner__"] = self._function
        exec(self._code[module.__name__], vars(module))

    def load_answers(self) -> None:
        """Run each learner's file now, so that a mistake in one is not taken for a failed test."""
        for target, answer in self.answers.items():
            importlib.import_module(target.module)
            self._load(answer)
            self._defined(target)

    def _function(self, path: str, name: str) -> Callable[..., object]:
        """What a spliced body calls. Some are needed while the package is still being imported."""
        target = Target(path, name)
        self.calls[target] += 1
        if target not in self._functions:
            self._load(self.answers[target])
        return self._defined(target)

    def _defined(self, target: Target) -> Callable[..., object]:
        if target not in self._functions:
            raise CourseError(
                f"{Path(self.answers[target].path).name} must define {target.name}. Keep the names "
                f"and the indentation that the starter gave, or begin again with {how('reset')}."
            )
        return self._functions[target]

    def _load(self, answer: Answer) -> None:
        if answer.path in self._loaded:
            return
        self._loaded.add(answer.path)
        linecache.cache[answer.path] = (0, None, answer.text.splitlines(True), answer.path)
        sys.path.append(str(Path(answer.path).parent))  # for a module of the learner's own
        module = sys.modules[answer.path] = ModuleType(answer.path)
        module.__file__ = answer.path
        tree = ast.parse(answer.text, answer.path)
        _rename_clashing_helpers(tree, answer.targets)
        # One statement at a time, so that those after a class can already use the real one.
        for statement in tree.body:
            flags = __future__.annotations.compiler_flag
            exec(compile(ast.Module([statement], []), answer.path, "exec", flags), vars(module))
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                self._adopt(answer, module, statement.name)

    def _adopt(self, answer: Answer, module: ModuleType, name: str) -> None:
        """Take the targets from a function or class, and point its name at the package's."""
        targets = [target for target in answer.targets if target.name.partition(".")[0] == name]
        if not targets:
            return
        theirs, real = getattr(module, name), getattr(sys.modules[targets[0].module], name)
        setattr(module, name, real)
        if "." not in targets[0].name:
            self._functions[targets[0]] = theirs
            return
        for key, value in vars(theirs).items():
            target = Target(targets[0].path, f"{name}.{key}")
            if target in targets:
                self._functions[target] = getattr(theirs, key)
            elif key.startswith(("__", "_abc_")) and not isinstance(value, FunctionType):
                continue
            elif hasattr(real, key):
                raise CourseError(
                    f"{Path(answer.path).name} defines {name}.{key}, but the real {name} has one "
                    "already. Take it out: the real class has the rest."
                )
            else:
                setattr(real, key, value)


def _rename_clashing_helpers(tree: ast.Module, targets: Sequence[Target]) -> None:
    """Give a learner's helper method another name if the real class has one of that name.

    They cannot see the real class, and a later version of it may gain any name.
    """
    for target in (target for target in targets if "." in target.name):
        owner = target.name.partition(".")[0]
        real = getattr(sys.modules[target.module], owner)
        for helper in getattr(source.find(tree, owner), "body", []):
            name = helper.name if isinstance(helper, ast.FunctionDef) else "__"
            is_target = Target(target.path, f"{owner}.{name}") in targets
            if name.startswith("__") or is_target or not hasattr(real, name):
                continue
            helper.name = f"your_{name}"
            for node in ast.walk(tree):
                if isinstance(node, ast.Attribute) and node.attr == name:
                    is_own = ast.unparse(node.value) in ("self", "cls", "type(self)", owner)
                    node.attr = helper.name if is_own else name


def _compile_without(targets: Sequence[Target]) -> CodeType:
    """Compile a module in which each target hands its arguments on to the learner's version."""
    tree = ast.parse(source.read(targets[0].path))
    for target in targets:
        node = source.function_in(tree, target)
        given = [argument.arg for argument in node.args.posonlyargs + node.args.args]
        given += [f"*{node.args.vararg.arg}"] if node.args.vararg else []
        given += [f"{argument.arg}={argument.arg}" for argument in node.args.kwonlyargs]
        given += [f"**{node.args.kwarg.arg}"] if node.args.kwarg else []
        line = f"return __learner__({target.path!r}, {target.name!r})({', '.join(given)})"
        call = ast.increment_lineno(ast.parse(line), node.lineno - 1)
        node.body[-len(source.statements(node)) :] = call.body
    return compile(tree, str(ROOT / targets[0].path), "exec", dont_inherit=True)
