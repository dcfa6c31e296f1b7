"""What MkDocs calls while it builds the site. The work is done in `sitegen`."""

import json
import os
import re
from fnmatch import fnmatch
from pathlib import Path

from mkdocs.config.config_options import ExtraScriptValue
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from sitegen import course, listings, maths, reference, requirements, runtime, search, symbols
from sitegen.expand import Expansion
from sitegen.runner import Runner

runner = Runner()
entries: list[search.Entry] = []


def is_wanted(page: str) -> bool:
    """Say whether to build a page in full. SITE_PAGES="book/net.md,how-to/*" makes a draft."""
    return any(fnmatch(page, pattern) for pattern in os.getenv("SITE_PAGES", "*").split(","))


def on_config(config: MkDocsConfig) -> None:
    """List the course's pages, and add Run and Check buttons if there is a runtime for them."""
    config["nav"] = course.fill_navigation(config.nav)
    if runtime.is_fetched():
        script = ExtraScriptValue("assets/running/main.js")
        script.type = "module"
        config.extra_javascript.append(script)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Expand every page, start its programs, and add the generated pages."""
    runner.reset()
    entries.clear()
    for cached in (symbols.parse, requirements.requirements):
        cached.cache_clear()  # under `mkdocs serve`, files have changed since the last build
    for page, write in (reference.generated_pages() | course.generated_pages()).items():
        files.append(File.generated(config, page, content=write() if is_wanted(page) else ""))
    listed: set[str] = set()
    for file in files.documentation_pages():
        if is_wanted(file.src_uri):
            expansion = Expansion(file.src_uri)
            file.content_string = expansion.expand(file.content_string)
            listed |= expansion.listed
            for program in expansion.programs:
                runner.start(program)
    for path in sorted(listed):
        files.append(File.generated(config, listings.page_of(path), content=listings.page(path)))
    for path, content in runtime.site_files().items() if runtime.is_fetched() else ():
        files.append(File.generated(config, path, content=content))
    return files


def on_page_content(html: str, page: Page, **_: object) -> str:
    """Turn TeX into MathML, put in the whole files that pages link to, and note names to search."""
    html = listings.fill_in(maths.to_mathml(html))
    html = re.sub('class="mkdocstrings-source"', r"\g<0> data-search-exclude", html)
    if page.present_anchor_ids is not None:  # so that links to lines and to steps are checked too
        page.present_anchor_ids.update(re.findall(r'id="((?:L|step)-[\d-]+)"', html))
    entries.extend(search.entries(page.file.src_uri, page.url, str(page.title), html))
    return html


def on_post_page(output: str, **_: object) -> str:
    """Put in what the programs made. They ran while MkDocs was reading the pages."""
    return runner.fill_in(output)


def on_post_build(config: MkDocsConfig) -> None:
    """Write the index of names, and let the workers go."""
    entries.sort(key=lambda entry: entry["address"].startswith("glossary"))  # after the reference
    Path(config.site_dir, "search", "entries.json").write_text(
        json.dumps(entries), encoding="utf-8"
    )
    runner.reset()


def on_build_error(**_: object) -> None:
    """Drop the programs that have not started."""
    runner.reset()
