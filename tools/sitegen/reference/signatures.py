"""Signatures as a caller needs them, read from the source so that types keep their short names."""

import ast
import inspect

from sitegen.reference.common import Code
from sitegen.symbols import definition, parse


def signatures(code: Code, name: str) -> list[str]:
    """Return each way to call a function or a class: one, unless it has overloads."""
    if "<" in code.__qualname__:  # made by a function, or a lambda
        return [f"{name}{inspect.signature(code)}"]
    module = parse(inspect.getfile(inspect.unwrap(code)))
    node = definition(module, code.__qualname__)
    if isinstance(node, ast.ClassDef):
        if any(getattr(statement, "name", "") == "__init__" for statement in node.body):
            return signatures(vars(code)["__init__"], f"class {name}")
        parts = fields(node) or list(map(ast.unparse, node.bases))
        return [f"class {name}({', '.join(parts)})".removesuffix("()")]
    assert isinstance(node, ast.FunctionDef)
    owner = code.__qualname__.rpartition(".")[0]
    scope = definition(module, owner) if owner else module
    assert isinstance(scope, ast.ClassDef | ast.Module)
    overloads = [
        form
        for form in scope.body
        if isinstance(form, ast.FunctionDef)
        and form.name == node.name
        and "overload" in map(ast.unparse, form.decorator_list)
    ]
    return [written(form, name, defaults_of(node)) for form in overloads or [node]]


def parameters(node: ast.FunctionDef) -> list[tuple[ast.arg, ast.expr | None]]:
    """Pair each parameter that may have a default with that default."""
    positional = reversed([*node.args.posonlyargs, *node.args.args])
    pairs = zip(positional, reversed(node.args.defaults), strict=False)
    return [*pairs, *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)]


def defaults_of(node: ast.FunctionDef) -> dict[str, str]:
    """Map a function's parameters to their defaults."""
    return {one.arg: ast.unparse(value) for one, value in parameters(node) if value is not None}


def written(node: ast.FunctionDef, name: str, defaults: dict[str, str]) -> str:
    """Write one form of a function. Where an overload has `...`, the real default is put in."""
    arguments = ast.unparse(node.args).removeprefix("self").removeprefix("cls").lstrip(", /")
    for one, _ in parameters(node):
        declared = ast.unparse(one)
        arguments = arguments.replace(f"{declared}=...", f"{declared}={defaults.get(one.arg)}")
    result = ast.unparse(node.returns) if node.returns else "None"
    return f"{name}({arguments.replace('=', ' = ')})" + f" -> {result}" * (result != "None")


def fields(node: ast.ClassDef) -> list[str]:
    """Write the public fields of a dataclass or a protocol, with no trace of `field(...)`."""
    found = []
    for statement in node.body:
        if not isinstance(statement, ast.AnnAssign):
            continue
        name, value = ast.unparse(statement.target), statement.value
        default = ast.unparse(value) if value else ""
        if isinstance(value, ast.Call) and ast.unparse(value.func).endswith("field"):
            options = {option.arg: ast.unparse(option.value) for option in value.keywords}
            if options.get("init") == "False":
                continue
            made = options.get("default_factory", "")
            made = {"list": "[]", "dict": "{}"}.get(made, made and f"{made}()")
            default = options.get("default", made)
        if not name.startswith("_"):
            declared = f"{name}: {ast.unparse(statement.annotation)}"
            found.append(f"{declared} = {default}" if default else declared)
    return found
