import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "minicaffe"
# From the bottom up. A module may import from its own level and from those below.
LEVELS = [
    "errors proto registry interrupts threads",
    "typemeta math_functions context tensor blob im2col scope data",
    "schema op net gradient passes predictor observers workspace",
    "formats db net_drawer help",
    "operators",
    "fast cuda",
    "core model_helper brew optimizer gradient_checker mobile_exporter utils",
    "caffe",
    "export",
    "cli __main__",
]
CONCEPTS = "typemeta math_functions context tensor blob registry op net workspace gradient"
LEVEL = {name: number for number, names in enumerate(LEVELS) for name in names.split()}
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}

pytestmark = pytest.mark.spec("PKG-5")


def imports(tree):
    """Yield the modules of the package that a module imports."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            choices = [(f"{node.module}.{alias.name}", node.module) for alias in node.names]
        else:
            choices = (
                [(alias.name,) for alias in node.names] if isinstance(node, ast.Import) else []
            )
        for names in choices:
            ours = [
                name.removeprefix("minicaffe.") for name in names if name.startswith("minicaffe.")
            ]
            yield from [name for name in ours if name in TREES][:1]


def test_no_module_imports_one_above_it():
    def level(module):
        return LEVEL[module.split(".")[0]]

    edges = [(module, other) for module, tree in TREES.items() for other in imports(tree)]
    assert ("tensor", "context") in edges
    assert [edge for edge in edges if level(edge[1]) > level(edge[0])] == []


def test_there_is_no_cycle():
    graph = {module: set(imports(tree)) for module, tree in TREES.items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("tensor") < order.index("workspace")


def test_no_import_hides_in_a_function():
    nodes = [(module, node) for module, tree in TREES.items() for node in ast.walk(tree)]
    functions = [(module, node) for module, node in nodes if isinstance(node, ast.FunctionDef)]
    assert [(module, node.name) for module, node in functions if list(imports(node))] == []


@pytest.mark.parametrize("concept", [*CONCEPTS.split(), "schema", "errors"])
def test_a_concept_stands_alone(concept):
    allowed = {*CONCEPTS.split(), "schema", "errors", "threads", "proto"}
    if concept == "workspace":
        allowed |= {"scope", "predictor"}
    assert {module.split(".")[0] for module in imports(TREES[concept])} - allowed == set()
