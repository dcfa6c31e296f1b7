"""The names that earlier starters offered and the package has since moved, and where they went.

`applied` rewrites an answer's imports and leaves its logic alone. A name that has changed is
imported under the old one, as in `import readable as _source`. If you move a name that a released
starter offers, add a row here.
"""

import ast
import functools
import re
from collections.abc import Iterator

from exercises.content import source

# A module or a name within minicaffe, and its next place there. That place may have a row too.
MOVED = {
    # After release cc1aed7.
    "arguments": "_support.arguments",
    "names": "_support.names",
    "caffe.layer": "caffe.compile.layer",
    "caffe.translate": "caffe.compile.translate",
    "caffe.translate.blame": "caffe.compile.layer.layer_error",
    "caffe.fillers": "caffe.compile.fillers",
    # After release dcae182.
    "_support.arguments": "schema",
    "_support.diagnostics": "op",
    "_support.names": "net",
    "_support.names.BlobName": "blob.BlobName",
    "_support.names.text": "blob.text",
    "caffe.compile.layer.Layer": "caffe.compile.layer.LayerBuilder",
    "gradient._Builder": "gradient.Builder",
    "gradient._Names": "gradient.GradientNames",
    "gradient._Value": "gradient.Value",
    "math_functions._first": "math_functions.first_elements",
    "math_functions._number": "math_functions.as_number",
    "math_functions._source": "math_functions.readable",
    "math_functions._target": "math_functions.writable",
    "operators.schedule._positive": "operators.schedule.positive",
    "proto.wire._LONGEST_VARINT": "proto.wire.LONGEST_VARINT",
    "tensor._Storage": "tensor.Storage",
    "typemeta._ALL": "typemeta.ALL_TYPES",
}
# A function that is gone, and an expression that does its job.
GONE = {
    "minicaffe.op.explain": 'lambda error, op, place="": '
    "minicaffe.errors.prefixed(error, minicaffe.op.heading(op, place))",
}
# The real DAGNet has lost this method. It goes in above Run, whose indentation is group 2.
_RUN_OPERATOR = r"""\1\2def _run_operator(self, index, future):
\2\2if future.set_running_or_notify_cancel():
\2\2\2try:
\2\2\2\2future.set_result(self.operators[index].Run())
\2\2\2except BaseException as error:
\2\2\2\2future.set_exception(error)

\2"""
_NEEDS_IT = r"(?ms)\A(?!.*def _run_operator)(.*?^)([ \t]+)(?=def Run\b.*\._run_operator)"
_BUILDER = {r"\b_Builder\b": "Builder", r"\bself\.shared\b": "self.names.shared"}
# For one exercise's file: what no import can mend, as patterns and their replacements.
EDITS = {
    "builder_names.py": {r"\b_Names\b": "GradientNames"},
    "builder_sum.py": _BUILDER,
    "builder_overwrites.py": _BUILDER,
    "net_dag.py": {_NEEDS_IT: _RUN_OPERATOR},
}


@functools.lru_cache(maxsize=256)
def applied(file_name: str, text: str) -> str:
    """Return a learner's file with today's names. One that needs no change is returned as it is."""
    for pattern, new in EDITS.get(file_name, {}).items():
        text = re.sub(pattern, new, text)
    if not re.search(r"(from|import) .*\bminicaffe\b", text):
        return text
    changes, data = dict(_changes(source.parsed(text))), text.encode()  # Columns count bytes.
    lines = data.splitlines(keepends=True)
    for node in sorted(changes, key=lambda one: (one.lineno, one.col_offset), reverse=True):
        before = lines[node.lineno - 1][: node.col_offset]
        start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
        end = sum(map(len, lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)
        separator = b"; " if before.strip() else b"\n" + before
        data = data[:start] + separator.join(part.encode() for part in changes[node]) + data[end:]
    return data.decode()


def today(path: str) -> str:
    """Follow a dotted path through every move. The longest beginning that has a row decides."""
    package, *parts = path.split(".")
    for length in range(len(parts), 0, -1) if package == "minicaffe" else ():
        if moved := MOVED.get(".".join(parts[:length])):
            return today(".".join([package, moved, *parts[length:]]))
    return path


def _changes(tree: ast.Module) -> Iterator[tuple[ast.stmt | ast.expr, list[str]]]:
    """Yield each import and each dotted name that must change, with what takes its place."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        module = "." * getattr(node, "level", 0) + (getattr(node, "module", None) or "")
        statements, has_moved = [], False
        for alias in node.names:
            path, local = ".".join(filter(None, [module, alias.name])), alias.asname or alias.name
            has_moved |= today(path) != path or path in GONE
            if module or alias.asname:
                statements += _binding(local, today(path))
            else:  # `import a.b` gives the name `a`
                statements.append(f"import {today(path)}")
                local = path = path.partition(".")[0]
            for use, moved in _moved_uses(tree, local, path):
                has_moved = True
                statements.append(f"import {moved.rpartition('.')[0]}")
                yield use, [f"({GONE[moved]})" if moved in GONE else moved]
        if has_moved:
            yield node, list(dict.fromkeys(statements))


def _binding(local: str, path: str) -> list[str]:
    """Return the statements that give a local name to what is at a path."""
    if path in GONE:
        return ["import minicaffe", f"{local} = {GONE[path]}"]
    module, _, name = path.rpartition(".")
    return [f"from {module} " * bool(module) + f"import {name}" + f" as {local}" * (local != name)]


def _moved_uses(scope: ast.AST, local: str, path: str) -> Iterator[tuple[ast.expr, str]]:
    """Yield each `local.a.b` that a new import of `local` does not mend, with today's path."""
    moved_paths = [*GONE, *(f"minicaffe.{name}" for name in MOVED)]
    is_affected = today(path) != path or any(one.startswith(f"{path}.") for one in moved_paths)
    pending = [scope] if is_affected else []
    while pending:
        node = pending.pop()
        names: list[str] = []
        root = node
        while isinstance(root, ast.Attribute):
            names.insert(0, root.attr)
            root = root.value
        if isinstance(node, ast.Attribute) and getattr(root, "id", None) == local:
            owner, moved = (today(".".join([path, *part])) for part in (names[:-1], names))
            if moved != f"{owner}.{node.attr}" or moved in GONE:
                yield node, moved
                continue
        pending += ast.iter_child_nodes(node)
