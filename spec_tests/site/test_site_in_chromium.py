"""The built site in a real browser, served on the loopback address."""

import json

import pytest
from playwright.sync_api import expect
from sitegen.browser import chromium, serve

from spec_tests.site.building import pages

pytestmark = pytest.mark.needs("chromium")
expect.set_options(timeout=60_000)  # for a busy machine; a pass does not wait


@pytest.fixture(scope="module")
def address(site):
    with serve(site) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def problems():
    return []


@pytest.fixture
def tab(browser, address, problems):
    """A tab that notes each error, and blocks and notes each request that is not for the site."""

    def block(route):
        problems.append(f"{tab.url} asked for {route.request.url}")
        route.abort()

    def note(message):
        if message.type == "error":
            problems.append(f"{tab.url}: {message.text} {message.location['url']}")

    tab = browser.new_page(base_url=address)
    tab.route(lambda url: not url.startswith(f"{address}/"), block)
    tab.on("console", note)
    tab.on("pageerror", lambda error: problems.append(f"{tab.url}: {error}"))
    yield tab
    tab.close()


def page_with(site, widget):
    mark = f'data-widget="{widget}"'
    return next(page for page in pages(site) if mark in (site / page).read_text(encoding="utf-8"))


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


@pytest.mark.spec("SITE-4")
def test_every_page_opens_with_no_error_and_fits_a_phone(site, tab, problems):
    tab.set_viewport_size({"width": 375, "height": 700})
    # Each page would index the whole site afresh, which takes far longer than opening it.
    index = json.loads((site / "search" / "search_index.json").read_bytes())
    tab.route("**/search_index.json", lambda route: route.fulfill(json={**index, "docs": []}))
    for page in pages(site):
        assert tab.goto(page).ok
        if tab.evaluate("document.documentElement.scrollWidth > innerWidth"):
            problems.append(f"{page} is wider than the screen")
    assert problems == []


@pytest.mark.spec("SITE-4")
@pytest.mark.parametrize(("query", "page"), [("ShareData", "book/tensor"), ("张量", "glossary")])
def test_search_finds_a_page(tab, problems, query, page):
    tab.goto("/")
    tab.get_by_placeholder("Search").click()
    expect(tab.locator(".md-search-result__meta")).to_contain_text("Type to")
    tab.keyboard.type(query, delay=20)
    tab.keyboard.press("End")  # Chinese arrives with no key event, and the theme waits for one.
    tab.locator(f".md-search-result__item > a[href*='{page}']").first.click()
    tab.wait_for_url(f"**/{page}/**")
    assert problems == []


@pytest.mark.spec("SITE-5")
def test_the_stepper_works_by_keyboard(site, tab, problems):
    tab.goto(page_with(site, "stepper"))
    widget = tab.locator("[data-widget=stepper]")
    operators, written = widget.locator("li"), widget.locator(".written")
    expect(operators).to_have_count(5)

    widget.get_by_role("button", name="Next").focus()
    press(tab, "Enter")
    expect(written).to_have_text("z[[2, -1]]written")  # (1 + 2 - 1, 1 - 2 + 0)
    press(tab, "ArrowRight", "ArrowRight", "ArrowLeft")
    expect(written).to_have_text("h[[2, 0]]written")

    press(tab, *["ArrowRight"] * 5)  # The builder adds operators, and runs none.
    expect(widget.locator(".added")).to_contain_text("SquaredL2DistanceGradient")
    expect(operators).to_have_count(7)
    expect(widget.locator("dl")).not_to_contain_text("_grad")

    press(tab, "Tab", "End")
    expect(written.first).to_contain_text("w_grad")
    press(tab, "Home", "Shift+Tab", "Shift+Tab", "Enter")  # Back, at the start, stays there.
    expect(widget.get_by_role("status")).to_contain_text("Start")
    assert problems == []


@pytest.mark.spec("SITE-5")
def test_im2col_works_by_keyboard_and_by_mouse(site, tab, problems):
    tab.goto(page_with(site, "im2col"))
    widget = tab.locator("[data-widget=im2col]")

    def expect_window(*pixels):
        for grid in (".image", ".matrix"):
            expect(widget.locator(f"{grid} .chosen")).to_have_text(list(map(str, pixels)))

    expect_window(1, 2, 3, 7, 8, 9, 13, 14, 15)
    widget.get_by_role("slider", name="kernel").focus()
    press(tab, "ArrowLeft")
    expect_window(1, 2, 7, 8)
    press(tab, "Tab", "ArrowRight", "Tab", "ArrowRight")  # stride 2, pad 1
    expect_window(0, 0, 0, 1)
    press(tab, "Tab", "End")
    expect_window(24, 0, 30, 0)
    expect(widget.get_by_role("status")).to_contain_text("the matrix is 4 × 12")
    widget.locator(".image").get_by_text("15", exact=True).click()
    expect_window(8, 9, 14, 15)
    assert problems == []


@pytest.mark.spec("SITE-5")
@pytest.mark.parametrize("widget", ["stepper", "im2col"])
def test_without_javascript_a_widget_leaves_no_gap(site, browser, address, widget):
    with browser.new_context(java_script_enabled=False) as context:
        tab = context.new_page()
        tab.goto(f"{address}/{page_with(site, widget)}")
        assert tab.locator(f"[data-widget={widget}]").bounding_box()["height"] == 0
