import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect
from sitegen.browser import chromium, serve

from spec_tests.site.building import build


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The whole site, built from nothing. SITE_BUILT may name a folder that has it already."""
    if "SITE_BUILT" in os.environ:
        return Path(os.environ["SITE_BUILT"]).resolve()
    folder = tmp_path_factory.mktemp("built")
    result = build(folder)
    assert result.returncode == 0, result.stdout
    return folder / "site"


@pytest.fixture(scope="session")
def address(site):
    """The site's address, which is not the root of its host."""
    with serve(site.parent) as host:
        yield f"{host}/{site.name}/"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=90_000)  # for a busy machine; a pass does not wait
    with chromium() as browser:
        yield browser


@pytest.fixture
def problems():
    return []


@pytest.fixture
def tab(site, browser, address, problems):
    """A tab that notes each error, and blocks and notes each request that is not for the site."""

    def block(route):
        problems.append(f"{tab.url} asked for {route.request.url}")
        route.abort()

    def note(message):
        if message.type == "error":
            problems.append(f"{tab.url}: {message.text} {message.location['url']}")

    with browser.new_context(base_url=address) as context:
        context.set_default_timeout(90_000)
        tab = context.new_page()
        context.route(lambda url: not url.startswith(address), block)
        # Each page would index the whole site afresh, which takes far longer than opening it.
        index = json.loads((site / "search" / "search_index.json").read_bytes()) | {"docs": []}
        context.route("**/search_index.json", lambda route: route.fulfill(json=index))
        tab.on("console", note)
        tab.on("pageerror", lambda error: problems.append(f"{tab.url}: {error}"))
        yield tab
