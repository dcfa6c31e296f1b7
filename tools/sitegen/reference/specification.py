"""Two views of the specification: every requirement with its tests, and every difference."""

import itertools
import re
from collections.abc import Iterator

from sitegen.paths import read
from sitegen.reference.common import table
from sitegen.requirements import Requirement, functions, requirements

REQUIREMENTS = """\
# Requirements and their tests

Each ID links to the requirement's text, under which are its tests and the commands that run them.
*Confirmed by* names the original that was run to check the requirement.

"""
DIFFERENCES = """\
# Deliberate differences

minicaffe follows Caffe and Caffe2 except in what is listed here. Most of these are places where
the original gives a wrong answer without a word, or ends the process. Each comes from the
requirement that heads it, which has the context.

"""
ORIGINAL = "(?:Caffe2?|PyTorch)"
# A difference is one paragraph, with the table or the list that follows it.
DIFFERENCE = re.compile(r"^\*\*Difference:\*\* (.*?)(?=\n\n(?![|-])|\Z)", re.MULTILINE | re.DOTALL)


def by_page() -> Iterator[tuple[str, list[Requirement]]]:
    """Yield the title and the requirements of each page of the specification."""
    for page, group in itertools.groupby(requirements(), lambda requirement: requirement.page):
        yield read(f"docs/{page}").partition("\n")[0].removeprefix("# "), list(group)


def row(requirement: Requirement) -> list[str]:
    """Return a requirement's row: what it is, what confirmed it, and a link to each test file."""
    confirmed = re.search(
        rf"\*\*Confirmed by:\*\* ({ORIGINAL}(?:(?:,| and) {ORIGINAL})*)", requirement.text
    )
    files = []
    for path, group in itertools.groupby(functions(requirement.id), lambda test: test.path):
        name = path.rpartition("/")[2].removeprefix("test_").removesuffix(".py").replace("_", " ")
        files.append(f"[[{path}|{name}]]&nbsp;({len(list(group))})")
    title = f"[[{requirement.id}]] {requirement.title}"
    return [title, confirmed[1] if confirmed else "–", ", ".join(files)]


def requirements_page() -> str:
    """List every requirement."""
    heads = ["Requirement", "Confirmed by", "Tests"]
    parts = (f"## {title}\n\n{table(heads, map(row, group))}" for title, group in by_page())
    return REQUIREMENTS + "".join(parts)


def differences_page() -> str:
    """Gather the paragraphs that start with **Difference:**."""
    text = DIFFERENCES
    for title, group in by_page():
        section = ""
        for requirement in group:
            if found := DIFFERENCE.findall(requirement.text):
                section += f"**[[{requirement.id}]]: {requirement.title}**\n{{ .lead }}\n\n"
                section += relink(explained(found, requirement), requirement)
        text += f"## {title}\n\n{section}" if section else ""
    return text


def explained(differences: list[str], requirement: Requirement) -> str:
    """Join some differences. If they tell only the original's side, begin with minicaffe's."""
    text = "".join(f"{one[0].upper()}{one[1:]}\n\n" for one in differences)
    if re.match(r"Caffe|An original", text) and not re.search(r"\b[Hh]ere\b|minicaffe", text):
        return re.split(r"\*\*(?:Difference|Confirmed by):", requirement.text)[0].lstrip() + text
    return text


def relink(markdown: str, requirement: Requirement) -> str:
    """Make the links of a page in spec/ work from reference/."""
    markdown = re.sub(r"\]\((?=[\w-]+\.md)", "](../spec/", markdown)
    return markdown.replace("](#", f"](../{requirement.page}#")
