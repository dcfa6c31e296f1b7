"""Running MkDocs, and reading what it wrote."""

import html
import os
import re
import subprocess
import sys

from spec_tests.harness.requirements import ROOT


def build(folder, config=ROOT / "mkdocs.yml", **environment):
    """Build strictly into `folder`/site, with the cache in `folder`/cache."""
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "-f", config]
    return subprocess.run(
        [*command, "-d", folder / "site"],
        env={**os.environ, "SITE_PAGES": "*", "SITE_CACHE": str(folder / "cache"), **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def outputs(page):
    """What each program printed on a built page."""
    found = re.findall(r"<samp>(.*?)</samp>", page.read_text(encoding="utf-8"), re.DOTALL)
    return [html.unescape(text) for text in found]


def pages(site):
    """The path within the site of every page."""
    return sorted(path.relative_to(site).as_posix() for path in site.rglob("index.html"))
