"""The pages of the Python interface: every name in an `__all__`, with its docstring."""

import ast
import functools
import importlib
import inspect
import pkgutil
from types import ModuleType

import minicaffe
from sitegen.reference.common import Code, source_link
from sitegen.symbols import definition, parse

# Each page's title and modules. A module that is not named goes with its package, or to "other".
PAGES = {
    "building": (
        "Building and running nets",
        "core workspace model_helper brew optimizer gradient_checker net_drawer mobile_exporter",
    ),
    "caffe": ("Caffe's interface", "caffe"),
    "data": ("Tensors, blobs and math", "typemeta tensor blob context math_functions im2col"),
    "execution": ("Operators, nets and gradients", "registry op schema net gradient"),
    "cuda": ("CUDA", "cuda"),
    "other": ("Settings, errors and files", ""),
}


def modules() -> list[tuple[str, ModuleType]]:
    """Return each module with its page, in the order of `PAGES`, a package before its parts."""
    found = pkgutil.walk_packages(minicaffe.__path__, "minicaffe.")
    names = ["minicaffe", *(one.name for one in found if not one.name.endswith("__main__"))]
    placed = {"minicaffe": "other"}
    for page, (_, parts) in PAGES.items():
        for part in parts.split():
            placed |= {name: page for name in names if name.split(".")[1:2] == [part]}
    placed |= {name: "other" for name in names if name not in placed}
    return [(page, importlib.import_module(name)) for name, page in placed.items()]


@functools.cache
def public_names() -> dict[tuple[str, ModuleType], list[str]]:
    """Give each public name to the first module that exports it, so that it is described once."""
    seen: set[tuple[str, int]] = set()
    found: dict[tuple[str, ModuleType], list[str]] = {}
    for page, module in modules():
        for name in getattr(module, "__all__", []):
            value = getattr(module, name)
            has_own_section = inspect.ismodule(value) and value.__name__.endswith(name)
            if (name, id(value)) not in seen and not has_own_section:
                seen.add((name, id(value)))
                found.setdefault((page, module), []).append(name)
    return found


def is_ours(value: object) -> bool:
    """Say whether something is a function or a class that is written in minicaffe's source."""
    is_code = inspect.isfunction(value) or inspect.isclass(value)
    return is_code and value.__module__.startswith("minicaffe.") and "_pb2" not in value.__module__


def signature(code: Code, name: str) -> str:
    """Return a function's signature, or a class's bases and fields, as the source has them."""
    if "<" in code.__qualname__:  # made by a function, or a lambda
        return f"{name}{inspect.signature(code)}"
    node = definition(parse(inspect.getfile(inspect.unwrap(code))), code.__qualname__)
    if isinstance(node, ast.FunctionDef):
        arguments = ast.unparse(node.args).removeprefix("self").removeprefix("cls").lstrip(", ")
        arguments = arguments.replace("=", " = ")
        result = ast.unparse(node.returns) if node.returns else "None"
        return f"{name}({arguments})" + f" -> {result}" * (result != "None")
    assert isinstance(node, ast.ClassDef)
    if any(getattr(statement, "name", "") == "__init__" for statement in node.body):
        return signature(vars(code)["__init__"], f"class {name}")
    fields = [ast.unparse(field) for field in node.body if isinstance(field, ast.AnnAssign)]
    return f"class {name}({', '.join(fields or map(ast.unparse, node.bases))})".removesuffix("()")


def methods(cls: type) -> str:
    """Describe a class's public methods and properties, with those of its private bases."""
    exported = {
        getattr(module, name)
        for (_, module), names in public_names().items()
        for name in names
        if inspect.isclass(getattr(module, name))
    }
    bases = [
        base for base in cls.__mro__ if base is cls or (is_ours(base) and base not in exported)
    ]
    members = {name: member for base in reversed(bases) for name, member in vars(base).items()}
    text = ""
    for name, member in members.items():
        function = (
            member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        )
        if not name.startswith("_") and is_ours(function) and inspect.isfunction(function):
            shown = signature(function, name)
            if isinstance(member, property):
                shown = name + shown.partition(")")[2].replace(" ->", ":")
            doc = (inspect.getdoc(getattr(cls, name)) or "").replace("\n", "\n    ")
            text += f"`{shown}`\n:   {doc} {source_link(function)}{{ .where }}\n\n"
    return f'<div class="methods" markdown>\n\n{text}</div>\n\n' if text else ""


def section(module: ModuleType, name: str) -> str:
    """Describe one public name."""
    value = getattr(module, name)
    text = f"### {name} {{#{module.__name__}.{name}}}\n\n"
    if not is_ours(value):
        return text + variable(module, name)
    text += f"`{signature(value, name)}` {source_link(value)}{{ .where }}\n{{ .signature }}\n\n"
    text += f"{inspect.getdoc(value) or ''}\n\n"
    return text + (methods(value) if inspect.isclass(value) else "")


def variable(module: ModuleType, name: str) -> str:
    """Quote the line that makes a variable, or for one that was imported say what it is."""
    value = getattr(module, name)
    if inspect.ismodule(value):
        return f"Another name for the module `{value.__name__}`.\n\n"
    if isinstance(value, int):
        return f"The constant {value:d}.\n\n"
    for _, home in modules():
        if getattr(home, name, None) is value and definition(parse(inspect.getfile(home)), name):
            path = "minicaffe" + inspect.getfile(home).removeprefix(minicaffe.__path__[0])
            return f"{{% source {path} {name} %}}\n\n"
    return f"`{value!r}`\n\n"


def page(wanted: str) -> str:
    """Describe the modules of one page."""
    text = f"# {PAGES[wanted][0]}\n\n"
    for (page, module), names in public_names().items():
        if page == wanted:
            summary = (inspect.getdoc(module) or "").partition("\n\n")[0]
            text += f"## {module.__name__} {{#{module.__name__}}}\n\n{summary}\n\n"
            text += "".join(section(module, name) for name in names)
    return text
