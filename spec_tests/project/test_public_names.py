"""PKG-3: each module says what is public in one list, and the pages import only such names."""

import ast
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
IMPORT = re.compile(r"^\s*(?:>>> )?from (minicaffe[\w.]*) import ([\w, ]+)", re.MULTILINE)

pytestmark = pytest.mark.spec("PKG-3")


def test_public_names_are_one_plain_list_of_names_that_exist():
    listed = 0
    for path in (ROOT / "minicaffe").rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        assert "__all__ +=" not in source, path
        for node in ast.parse(source).body if "__all__" in source else ():
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                parts = path.relative_to(ROOT).with_suffix("").parts
                module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
                names = ast.literal_eval(node.value)
                assert [name for name in names if not hasattr(module, name)] == [], path
                listed += len(names)
    assert listed > 100


def test_each_name_that_a_page_imports_exists_and_is_not_private():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "docs").rglob("*.py")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    lines = {f"from {module} import {names}" for module, names in IMPORT.findall(text)}
    assert "from minicaffe import core, workspace" in lines
    for line in sorted(lines):
        assert not re.search(r"\b_", line)
        exec(line, {})
