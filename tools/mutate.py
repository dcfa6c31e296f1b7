"""Measure how many deliberate mistakes the spec suite catches.

    python tools/mutate.py                    # every concept module, and the operators
    python tools/mutate.py tensor operators   # some of them; operators/pooling is one file
    python tools/mutate.py --sample 100       # 100 mutants of each, the same ones every time

mutmut makes the mutants. Its own runner cannot reach a decorated function, which every gradient
maker and property is, so they are run here: pytest collects the suite once, and for each mutant a
fork of that process swaps the one function's code and runs the tests that reach the changed
statement. Everything happens in a temporary copy. docs/mutation.md has the method and the scores.
"""

import __future__

import argparse
import ast
import difflib
import gc
import hashlib
import importlib.util
import json
import mmap
import os
import pickle
import random
import resource
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any

import libcst as cst
import pytest
from libcst.metadata import MetadataWrapper
from mutmut.mutation.file_mutation import MutationVisitor, deep_replace
from mutmut.mutation.mutators import mutation_operators
from mutmut.mutation.pragma_handling import get_ignored_lines

ROOT = Path(__file__).resolve().parent.parent
MODULES = [
    *("typemeta", "math_functions", "im2col", "context", "tensor", "blob", "registry"),
    *("schema", "op", "net", "workspace", "gradient", "observers"),
    "operators",
]
SUITES = ["spec_tests/engine", "spec_tests/shared", "spec_tests/caffe"]
SUITES += ["spec_tests/export/test_ssd.py", "spec_tests/export/test_ssd_operators.py"]
SUITES += ["spec_tests/speed/test_formulas.py"]
# A module's pages of the specification, where they have other names than the module.
PAGES = {
    **dict.fromkeys(["math_functions", "im2col"], "math"),
    **dict.fromkeys(["schema", "op"], "operator"),
    "observers": "net",
    "backward": "operator",
    "elementwise": "elementary",
}
# The tests of the operators that a function declares when its module is imported.
DECLARATIONS = [
    *("engine/operator/test_schema.py", "engine/operator/test_arguments.py"),
    *("engine/numerics/test_fills.py", "engine/numerics/test_tensors.py"),
    "engine/numerics/test_arguments.py",
]
PYTEST = ["-qq", "-s", "--assert=plain", "-p", "no:cacheprovider", "-p", "no:logging"]
PYTEST += ["-p", "no:xdist", "-p", "no:hypothesispytest", "-p", "no:cov"]
KILLED, BROKEN = 10, 11  # exit codes of a fork: a test failed; this tool failed
MEMORY_LIMIT = 4 << 30

Line = tuple[str, int]


class EveryFunction(MutationVisitor):  # type: ignore[misc, unused-ignore]
    """mutmut's search for mutants, made to enter decorated functions too."""

    def _skip_node_and_children(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, cst.FunctionDef) and super()._skip_node_and_children(node)


@dataclass
class Mutant:
    """One small change to one function."""

    key: str  # the same for as long as the function's text is
    path: Path
    module: cst.Module
    function: cst.FunctionDef
    name: str
    first_line: int
    body: range  # the lines of the function
    lines: range  # of the statement that is changed
    old: cst.CSTNode
    new: cst.CSTNode

    def source(self) -> str:
        """Return the changed function, without its decorators."""
        changed = deep_replace(self.function, self.old, self.new)
        assert isinstance(changed, cst.FunctionDef)
        return str(self.module.code_for_node(changed.with_changes(decorators=[], leading_lines=[])))

    def describe(self) -> str:
        """Return where the change is, and the lines that it changes."""
        plain = self.function.with_changes(decorators=[], leading_lines=[])
        before, after = self.module.code_for_node(plain), self.source()
        diff = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=0))[2:]
        changes = [f"  {line[0]} {line[1:].strip()}" for line in diff if line[0] != "@"]
        return "\n".join([f"{self.path}:{self.lines.start} {self.name}", *changes])


def mutants_of(path: Path) -> Iterator[Mutant]:
    """Ask mutmut for every mutant inside the functions and methods of a file."""
    text = path.read_text(encoding="utf-8")
    wrapper, tree = MetadataWrapper(cst.parse_module(text)), ast.parse(text)
    visitor = EveryFunction(mutation_operators, get_ignored_lines(str(path), text, wrapper, None))
    wrapper.visit(visitor)
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    counts: Counter[str] = Counter()
    for mutation in visitor.mutations:
        function = mutation.contained_by_top_level_function
        if not isinstance(function, cst.FunctionDef) or mutation.source_span is None:
            continue
        line = mutation.source_span.start_line
        around = [node for node in statements if line in lines_of(node)]  # outermost first
        outer = next(node for node in around if isinstance(node, ast.FunctionDef))
        owner = f"{around[0].name}." if isinstance(around[0], ast.ClassDef) else ""
        source = "\n".join(text.splitlines()[outer.lineno - 1 : outer.end_lineno])
        key = f"{path} {owner}{outer.name} {hashlib.sha256(source.encode()).hexdigest()[:12]}"
        counts[key] += 1
        yield Mutant(
            *(f"{key} {counts[key]}", path, wrapper.module, function, owner + outer.name),
            first_line=outer.decorator_list[0].lineno if outer.decorator_list else outer.lineno,
            body=range(outer.body[0].lineno, lines_of(outer).stop),
            lines=lines_of(around[-1]),
            old=mutation.original_node,
            new=mutation.mutated_node,
        )


def files_of(module: str) -> list[Path]:
    """Return the file of a module, or the files of a package, relative to the project's root."""
    stem = Path("minicaffe", module)
    found = [*sorted((ROOT / stem).glob("*.py")), (ROOT / stem).with_suffix(".py")]
    return [path.relative_to(ROOT) for path in found if path.is_file()]


def sample_of(paths: Sequence[Path], size: int, seed: int) -> set[str]:
    """Return the keys of `size` mutants of some files, chosen at random."""
    keys = [mutant.key for path in paths for mutant in mutants_of(path)]
    return set(random.Random(seed).sample(keys, min(size, len(keys))))


def own_tests(path: Path) -> list[str]:
    """Return the test files of the pages of the specification that describe a module."""
    patterns = ["engine/test_{}.py", "engine/{}/test_*.py", "shared/test_shared_{}*.py"]
    pages = PAGES.get(path.stem, path.stem).split()
    names = [pattern.format(page) for page in pages for pattern in patterns]
    return [str(test) for name in names for test in sorted(Path("spec_tests").glob(name))]


def lines_of(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)


def record_lines(reached: set[Line]) -> None:
    """From now on, add each line of the package that runs to `reached`."""
    package = str(Path("minicaffe").resolve())

    def trace_line(frame: FrameType, event: str, arg: object) -> Any:
        reached.add((frame.f_code.co_filename, frame.f_lineno))
        return trace_line

    def trace_call(frame: FrameType, event: str, arg: object) -> Any:
        return trace_line if frame.f_code.co_filename.startswith(package) else None

    threading.settrace(trace_call)
    sys.settrace(trace_call)


def fork(work: Callable[[], object]) -> int:
    """Start `work` in a silent copy of this process, and return its process id."""
    if child := os.fork():
        return child
    errors = os.fdopen(os.dup(2), "w")
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        os.environ["PYTEST_DEBUG_TEMPROOT"] = f"{Path.cwd()}/scratch/{os.getpid()}"
        os.makedirs(os.environ["PYTEST_DEBUG_TEMPROOT"])
        work()
    except (KeyboardInterrupt, pytest.exit.Exception):  # raised by the code under test
        os._exit(KILLED)
    except BaseException:
        traceback.print_exc(file=errors)
        errors.flush()
        os._exit(BROKEN)
    os._exit(0)


def limit_to(seconds: float) -> None:
    """End this fork if a mutant makes it loop or wait for ever, and cap its memory."""
    signal.setitimer(signal.ITIMER_PROF, seconds)  # CPU time, for an endless loop
    signal.setitimer(signal.ITIMER_REAL, seconds + 20)  # time on the clock, for a deadlock
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))


def wait() -> tuple[int, bool]:
    """Wait for a fork. Return its id, and whether it failed a test, crashed or ran out of time."""
    child, status = os.wait()
    with suppress(ProcessLookupError):
        os.killpg(child, signal.SIGKILL)  # whatever its tests started
    shutil.rmtree(f"scratch/{child}", ignore_errors=True)
    if os.waitstatus_to_exitcode(status) == BROKEN:
        sys.exit("A fork failed for a reason other than its mutant.")
    return child, status != 0


class Runner:
    """A pytest plugin that runs the collected tests against each mutant in turn."""

    def __init__(self, options: argparse.Namespace, killers: dict[str, str]) -> None:
        self.options, self.killers = options, killers
        self.mutants: dict[str, list[str]] = {}  # the keys, by module
        self.on_import: set[Line] = set()
        self.tests: dict[str, pytest.Item] = {}
        self.seconds: dict[str, float] = {}
        self.tests_at: dict[Line, list[str]] = defaultdict(list)
        self.functions: dict[tuple[str, str], list[FunctionType]] = defaultdict(list)
        self.on_failure: Callable[[str], object] = lambda test: os._exit(KILLED)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.excinfo is not None:
            self.on_failure(item.nodeid)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            return True
        self.tests = {item.nodeid: item for item in session.items}
        for found in gc.get_objects():
            if type(found) is FunctionType:
                self.functions[found.__code__.co_filename, found.__code__.co_qualname].append(found)
        gc.freeze()  # or each fork's first collection would copy the whole heap
        fork(self.trace_tests)
        wait()
        self.seconds, self.tests_at = pickle.loads(Path("trace.pickle").read_bytes())
        for test in self.tests.keys() - self.seconds.keys():
            print(f"Left out, since it fails without a mutant: {test}", file=sys.stderr)
        for module in self.options.modules:
            paths, size = files_of(module), self.options.sample
            sample = None if size is None else sample_of(paths, size, self.options.seed)
            self.mutants[module] = []
            for path in paths:
                mutants = [m for m in mutants_of(path) if sample is None or m.key in sample]
                self.test_file(path, mutants)
                self.mutants[module] += [mutant.key for mutant in mutants]
        return True

    def run_test(self, test: str, following: str | None = None) -> None:
        item = self.tests[test]
        item.ihook.pytest_runtest_protocol(item=item, nextitem=self.tests.get(following or ""))

    def trace_tests(self) -> None:
        """Run the suite unchanged, and save each passing test's time and the lines it reached."""
        failed: list[str] = []
        self.on_failure = failed.append
        reached: set[Line] = set()
        for test, following in zip(self.tests, [*list(self.tests)[1:], None], strict=False):
            reached.clear()
            start = time.process_time()
            record_lines(reached)
            self.run_test(test, following)
            if test not in failed:
                self.seconds[test] = time.process_time() - start
                for line in list(reached):
                    self.tests_at[line].append(test)
        Path("trace.pickle").write_bytes(pickle.dumps((self.seconds, self.tests_at)))

    def test_file(self, path: Path, mutants: Sequence[Mutant]) -> None:
        """Run the mutants of one file, several at a time, and note the test that kills each."""
        favoured = tuple(own_tests(path))
        waiting = [m for m in mutants if not (self.options.resume and m.key in self.killers)]
        recent: dict[str, list[str]] = defaultdict(list)  # killers by function, the latest first
        running: dict[int, tuple[Mutant, list[str], mmap.mmap]] = {}
        while waiting or running:
            if waiting and len(running) < self.options.jobs:
                mutant = waiting.pop(0)
                hints = [self.killers.pop(mutant.key, ""), *recent[mutant.name]]
                if tests := self.tests_for(mutant, hints, favoured):
                    progress = mmap.mmap(-1, 4)
                    running[self.start(mutant, tests, progress)] = mutant, tests, progress
                continue
            child, failed = wait()
            mutant, tests, progress = running.pop(child)
            if failed:
                self.killers[mutant.key] = tests[int.from_bytes(progress[:])]
                recent[mutant.name].insert(0, self.killers[mutant.key])
        self.check_killers(mutants)
        self.test_imports(path, [mutant for mutant in mutants if mutant.key not in self.killers])
        left = [mutant.describe() + "\n" for mutant in mutants if mutant.key not in self.killers]
        with self.options.results.with_name("survivors.txt").open("a", encoding="utf-8") as listing:
            listing.writelines(left)
        print(f"{path}: {len(left)} of {len(mutants)} survive", file=sys.stderr)
        self.options.results.write_text(json.dumps(self.killers, indent=0))

    def tests_for(
        self, mutant: Mutant, hints: Sequence[str], favoured: tuple[str, ...]
    ) -> list[str]:
        """Order the tests that reach a mutant, so that one which kills it is likely to be early."""
        file = str(mutant.path.resolve())
        reaching = set[str]().union(*(self.tests_at[file, line] for line in mutant.lines))
        cost: dict[str, float] = {}
        spent: dict[str, float] = defaultdict(float)
        for test in sorted(reaching, key=self.seconds.__getitem__):
            # Each case of a test function waits behind the others, to give variety a turn.
            function = test.partition("[")[0]
            spent[function] += self.seconds[test]
            cost[test] = spent[function] / (20 if test.startswith(favoured) else 1)
        likely = [test for test in hints if test in reaching]
        return list(dict.fromkeys([*likely, *sorted(cost, key=cost.__getitem__)]))

    def start(self, mutant: Mutant, tests: Sequence[str], progress: mmap.mmap) -> int:
        """Fork, and run tests on a mutant. `progress` is shared, and says which is running."""

        def work() -> None:
            self.apply(mutant)
            for index, test in enumerate(tests):
                if time.process_time() > self.options.seconds:
                    break
                progress[:] = index.to_bytes(4)
                limit_to(2 + 10 * self.seconds[test])
                self.run_test(test, tests[index + 1] if index + 1 < len(tests) else None)

        return fork(work)

    def apply(self, mutant: Mutant) -> None:
        """Give the live function its mutant's code, so that every reference to it is changed."""
        file = str(mutant.path.resolve())
        candidates = self.functions[file, mutant.name]
        live = next(f for f in candidates if f.__code__.co_firstlineno == mutant.first_line)
        tree = ast.parse(mutant.source())
        definition = tree.body[0]
        assert isinstance(definition, ast.FunctionDef)
        owner, _, name = mutant.name.rpartition(".")
        if owner:  # a method must be compiled in a class, for super() to work
            tree = ast.parse(f"class {owner}: ...")
            tree.body[0].body = [definition]  # type: ignore[attr-defined]
        made: dict[str, Any] = {}
        code = compile(tree, file, "exec", __future__.annotations.compiler_flag)
        exec(code, live.__globals__, made)
        changed = vars(made[owner])[name] if owner else made[name]
        # A mutant may have lost its call of super(), but must still accept the class's cell.
        live.__code__ = changed.__code__.replace(co_freevars=live.__code__.co_freevars)
        live.__defaults__, live.__kwdefaults__ = changed.__defaults__, changed.__kwdefaults__

    def check_killers(self, mutants: Sequence[Mutant]) -> None:
        """Count no kill in a file if its killers fail, out of their order, with no mutant."""
        tests = {self.killers.get(mutant.key, "") for mutant in mutants} & self.seconds.keys()

        def work() -> None:
            for test in sorted(tests, reverse=True):
                self.run_test(test)

        fork(work)
        if wait()[1]:
            print(f"One of these tests is unreliable: {sorted(tests)}", file=sys.stderr)
            for mutant in mutants:
                self.killers.pop(mutant.key, None)

    def test_imports(self, path: Path, survivors: Sequence[Mutant]) -> None:
        """Retry the survivors whose code ran on import: write each to its file, and import anew."""
        file, original = str(path.resolve()), path.read_bytes()
        early = [m for m in survivors if any((file, line) in self.on_import for line in m.body)]
        tests = dict.fromkeys([*own_tests(path), *(f"spec_tests/{name}" for name in DECLARATIONS)])

        def start_again() -> None:
            limit_to(60)
            for name in list(sys.modules):
                if name.startswith(("minicaffe", "spec_tests", "conftest")):
                    del sys.modules[name]
            if pytest.main(["-x", *PYTEST, *tests]) != 0:
                os._exit(KILLED)

        def passes() -> bool:
            Path(importlib.util.cache_from_source(file)).unlink(missing_ok=True)
            fork(start_again)
            return not wait()[1]

        if early and not passes():
            print(f"{path}: its tests fail on a new import, with no mutant", file=sys.stderr)
        elif early:
            for mutant in early:
                changed = deep_replace(mutant.module, mutant.old, mutant.new)
                assert isinstance(changed, cst.Module)
                path.write_text(changed.code, encoding="utf-8")
                if not passes():
                    self.killers[mutant.key] = "a new import"
            path.write_bytes(original)
            Path(importlib.util.cache_from_source(file)).unlink(missing_ok=True)


def copy_project(folder: Path) -> None:
    for name in ("minicaffe", "spec_tests", "docs", "tools"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("conftest.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    (folder / "setup.cfg").write_text("[mutmut]\nsource_paths = minicaffe\n")


def report(mutants: dict[str, list[str]], killers: dict[str, str]) -> None:
    print("| Module | Killed | Mutants | Score |\n|---|--:|--:|--:|")
    everything = [key for group in mutants.values() for key in group]
    for name, group in [*mutants.items(), ("all", everything)]:
        killed = sum(key in killers for key in group)
        print(f"| {name} | {killed:,} | {len(group):,} | {killed / max(len(group), 1):.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("modules", nargs="*", default=MODULES, help="such as tensor, operators, operators/lrn")
    add("--tests", nargs="+", default=SUITES, metavar="PATH", help="the tests to kill with")
    add("--seconds", type=float, default=1, help="CPU time after which a mutant has survived")
    add("--jobs", type=int, default=os.cpu_count() or 1, help="mutants to run at once")
    add("--sample", type=int, metavar="N", help="only N mutants of each module, chosen at random")
    add("--seed", type=int, default=0, help="the seed that chooses the sample")
    add("--resume", action="store_true", help="run only survivors and changed functions")
    add("--results", type=Path, default=ROOT / "build/mutation/killers.json", metavar="FILE")
    options = parser.parse_args()
    if options.sample is not None and options.sample < 1:
        parser.error(f"--sample must be 1 or more, not {options.sample}.")
    for module in options.modules:
        if not files_of(module):
            parser.error(f"minicaffe has no module {module}. The usual are: {', '.join(MODULES)}.")
    options.results = options.results.resolve()
    options.results.parent.mkdir(parents=True, exist_ok=True)
    killers = json.loads(options.results.read_text()) if options.results.exists() else {}
    survivors = options.results.with_name("survivors.txt")
    survivors.write_text("")

    runner = Runner(options, killers)
    with tempfile.TemporaryDirectory(prefix="minicaffe-mutants-") as folder, chdir(folder):
        copy_project(Path.cwd())
        os.environ.update(MINICAFFE_PLAIN="1", OPENBLAS_NUM_THREADS="1", PYTHONPATH=os.getcwd())
        sys.path.insert(0, os.getcwd())
        sys.dont_write_bytecode = False
        record_lines(runner.on_import)
        importlib.import_module("minicaffe.workspace")
        sys.settrace(None)
        threading.settrace(None)
        if pytest.main([*PYTEST, *options.tests], plugins=[runner]) != 0:
            sys.exit("The tests could not be run.")
    report(runner.mutants, killers)
    print(f"The survivors are listed in {survivors}.", file=sys.stderr)


if __name__ == "__main__":
    main()
