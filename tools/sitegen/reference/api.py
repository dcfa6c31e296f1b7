"""The pages of the Python interface: every name in an `__all__`, with its docstring."""

import functools
import importlib
import inspect
import pkgutil
import re
from types import ModuleType

import minicaffe
from minicaffe.schema import SCHEMAS
from sitegen import search
from sitegen.reference.common import Code, source_link
from sitegen.reference.signatures import signatures
from sitegen.symbols import definition, parse

# Each page's title and modules. A module that is not named goes with its package, or to "other".
PAGES = {
    "building": (
        "Building and running nets",
        "core workspace model_helper brew optimizer gradient_checker observers net_drawer "
        "mobile_exporter export",
    ),
    "caffe": ("Caffe's interface", "caffe"),
    "data": ("Tensors, blobs and math", "typemeta tensor blob context math_functions im2col"),
    "execution": ("Operators, nets and gradients", "registry op schema net gradient"),
    "cuda": ("CUDA", "cuda"),
    "other": ("Settings, errors and files", ""),
}


@functools.cache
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


def short(module: ModuleType, name: str) -> str:
    """Return a name as a program writes it after `from minicaffe import ...`."""
    return f"{module.__name__}.{name}".removeprefix("minicaffe.")


def described(code: Code, doc: str | None) -> str:
    """Return a docstring. A helper that hands its keywords to an operator also lists them."""
    text = doc or ""
    if inspect.isfunction(code) and code.__module__ == "minicaffe.brew":
        named, source = inspect.signature(code).parameters, inspect.getsource(code)
        for operator in (word for word in re.findall(r'"(\w+)"', source) if word in SCHEMAS):
            keywords = [f"`{name}`" for name in SCHEMAS.Get(operator).args if name not in named]
            if keywords and "**" in source and not operator.endswith("Fill"):
                link = f"[{operator}](../operators.md#{operator})"
                text += f"\n\nIt passes these keywords to {link}: {', '.join(keywords)}."
    return text


def methods(cls: type, owner: str) -> str:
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
        # A property, a cached one and a static method each have a name for their function.
        inside = (
            getattr(member, key) for key in ("fget", "func", "__func__") if hasattr(member, key)
        )
        function = next(inside, member)
        if not name.startswith("_") and is_ours(function) and inspect.isfunction(function):
            forms = signatures(function, name)
            if isinstance(member, property | functools.cached_property):
                forms = [name + forms[0].partition(")")[2].replace(" ->", ":")]
            shown = "<br>".join(f"`{form}`" for form in forms)
            shown += search.marked(f"minicaffe.{owner}.{name}", f"{owner}.{name}")
            doc = (inspect.getdoc(getattr(cls, name)) or "").replace("\n", "\n    ")
            text += f"{shown}\n:   {doc} {source_link(function)}{{ .where }}\n\n"
    return f'<div class="methods" markdown>\n\n{text}</div>\n\n' if text else ""


def section(module: ModuleType, name: str) -> str:
    """Describe one public name. A search finds it by any module that exports it."""
    value, title = getattr(module, name), short(module, name)
    aliases = [
        short(other, name)
        for _, other in modules()
        if name in getattr(other, "__all__", []) and getattr(other, name) is value
    ]
    entry = search.marked(f"{module.__name__}.{name}", *dict.fromkeys([title, *aliases]))
    text = f'### `{title}` {entry[:-1]} data-toc-label="{name}"}}\n\n'
    if not is_ours(value):
        return text + variable(module, name)
    forms = "<br>".join(f"`{form}`" for form in signatures(value, name))
    text += f"{forms} {source_link(value)}{{ .where }}\n{{ .signature }}\n\n"
    text += f"{described(value, inspect.getdoc(value))}\n\n"
    return text + (methods(value, title) if inspect.isclass(value) else "")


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
            entry = search.marked(module.__name__, module.__name__)
            text += f"## {module.__name__} {entry}\n\n{summary}\n\n"
            text += "".join(section(module, name) for name in names)
    return text
