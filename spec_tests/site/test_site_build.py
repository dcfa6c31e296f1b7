"""Building the site: a small one for what must fail, and the whole one for what it says."""

import re

import pytest

from spec_tests.harness.requirements import ROOT
from spec_tests.site.building import build, outputs, pages

# An address that a browser would fetch by itself, as against one that a reader may follow.
LOADED = re.compile(
    r"""(?:\bsrc(?:set)?=|<(?:link|image|use)\b[^>]*href=|url\(|@import )"""
    r"""["']?(?:https?:)?//[^"')]*"""
)


def build_one_page(folder, markdown):
    """Build a site of one page, with the real site's settings."""
    (folder / "docs").mkdir()
    (folder / "docs" / "index.md").write_text(markdown, encoding="utf-8")
    (folder / "mkdocs.yml").write_text(
        f"INHERIT: {ROOT / 'mkdocs.yml'}\nhooks: [{ROOT / 'tools' / 'site_hooks.py'}]\n"
        "watch: []\nnav: [index.md]\nnot_in_nav: '*'\n"
    )
    return build(folder, folder / "mkdocs.yml", SITE_PAGES="index.md")


@pytest.mark.spec("SITE-1", "SITE-4")
def test_a_dead_link_fails_the_build_and_a_formula_needs_no_script(tmp_path):
    result = build_one_page(tmp_path, "# Page\n\n[a](gone.md) [b](#nowhere) $x^2 < y$\n")
    assert result.returncode != 0
    assert re.search(r"WARNING.*gone\.md", result.stdout)
    assert re.search(r"WARNING.*#nowhere", result.stdout)
    page = (tmp_path / "site" / "index.html").read_text(encoding="utf-8")
    assert "<msup><mi>x</mi><mn>2</mn></msup>" in page
    assert LOADED.findall(page) == []


@pytest.mark.spec("SITE-1")
@pytest.mark.needs("slow")
def test_the_whole_site_builds_with_nothing_left_unexpanded(site):
    written = [page for page in pages(site) if not page.startswith("source/")]
    assert len(written) >= 25
    for page in written:
        text = (site / page).read_text(encoding="utf-8")
        text = re.sub(r"<(code|script|samp)\b.*?</\1>", "", text, flags=re.DOTALL)
        assert re.findall(r"\{% .*|<!--result.*|\[\[[A-Za-z].*|```.*|arithmatex", text) == [], page


@pytest.mark.spec("SITE-1")
@pytest.mark.needs("slow")
def test_the_site_builds_without_graphviz_or_a_compiler(tmp_path):
    result = build(tmp_path, PATH=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    assert result.returncode == 0, result.stdout
    assert ">FCGradient</text>" in (tmp_path / "site" / "index.html").read_text(encoding="utf-8")


@pytest.mark.spec("SITE-4")
@pytest.mark.needs("slow")
def test_no_page_or_style_loads_from_the_network(site):
    assert LOADED.search('<script src="https://example.org/a.js">')
    for path in [*site.rglob("*.html"), *site.rglob("*.css")]:
        text = re.sub("<code.*?</code>", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
        assert LOADED.findall(text) == [], path


@pytest.mark.spec("SITE-3")
@pytest.mark.needs("slow")
@pytest.mark.parametrize(
    ("page", "claim"),
    [
        ("", r"step 0: loss 2\..*step 4: loss 1\."),
        ("quick-start", r"accuracy: 8\d\.\d%"),
        ("how-to/add-an-operator", r"True largest difference"),
        ("how-to/add-a-layer", r"\[0\.1 0\.5 0\.9\]"),
        ("how-to/published-model", r"(100|[5-9]\d)\.\d%  Trouser"),
        ("how-to/own-images", r"100: test accuracy (0\.[89]|1).*pictures/(\w+)/\d+\.\w+ is a \2"),
        ("how-to/fine-tune", r'"new_scores".*24: test accuracy (0\.[89]|1).*unchanged: True'),
        ("how-to/check-an-implementation", r"FAILED.*float64.*1 failed, \d+ passed"),
    ],
)
def test_the_output_bears_out_the_text(site, page, claim):
    assert re.search(claim, "\n".join(outputs(site / page / "index.html")), re.DOTALL)
