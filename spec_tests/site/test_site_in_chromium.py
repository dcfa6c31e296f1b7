"""The built site in a real browser, served on the loopback address."""

import json
import re

import pytest
from playwright.sync_api import expect

from spec_tests.harness.requirements import ROOT
from spec_tests.site.building import pages

pytestmark = pytest.mark.needs("chromium")
# The size on the screen of the smallest text in any picture.
SMALLEST_TEXT = """Math.min(99, ...[...document.querySelectorAll(".picture text")].map((text) => {
    const { a, b } = text.getScreenCTM();
    return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
}))"""
TOO_WIDE = """[...document.querySelectorAll(".picture, div.formula")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).length"""


def page_with(site, widget):
    mark = f'data-widget="{widget}"'
    return next(page for page in pages(site) if mark in (site / page).read_text(encoding="utf-8"))


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


@pytest.mark.spec("SITE-4", "SITE-12")
def test_every_page_opens_with_no_error_and_fits_a_phone(site, tab, problems):
    tab.set_viewport_size({"width": 375, "height": 700})
    listings = [page for page in pages(site) if page.startswith("source/")]
    for page in sorted(set(pages(site)) - set(listings[3:])):  # the listings are all alike
        assert tab.goto(page).ok
        if tab.evaluate("document.documentElement.scrollWidth > innerWidth"):
            problems.append(f"{page} is wider than the screen")
        if (size := tab.evaluate(SMALLEST_TEXT)) < 9:
            problems.append(f"{page} has a picture with text of {size:.1f} pixels")
        if too_wide := tab.evaluate(TOO_WIDE):
            expect(tab.locator(".scroll-cue:visible").nth(too_wide - 1)).to_be_visible()
            if page.startswith("book/"):
                problems.append(f"{page} has a picture or a formula that does not fit")
    assert problems == []


@pytest.mark.spec("SITE-12")
@pytest.mark.parametrize("page", ["operators", "layers", "solver", "commands"])
def test_on_a_phone_an_argument_s_meaning_has_the_whole_width(tab, page):
    tab.set_viewport_size({"width": 375, "height": 700})
    tab.goto(f"reference/{page}/")
    meanings = tab.locator(".settings td:last-child")
    assert min(meanings.evaluate_all("cells => cells.map((cell) => cell.offsetWidth)")) > 280


def search(tab, query):
    box = tab.get_by_placeholder("Search")
    box.click()
    box.fill(query)
    tab.keyboard.press("End")  # the theme waits for a key


@pytest.mark.spec("SITE-4")
def test_search_finds_a_word_in_a_page(site, tab, problems):
    index = json.loads((site / "search" / "search_index.json").read_bytes())
    index["docs"] = [one for one in index["docs"] if one["location"].startswith("book/t")]
    tab.route("**/search_index.json", lambda route: route.fulfill(json=index))
    tab.goto("index.html")
    search(tab, "contiguous")
    tab.locator(".md-search-result__item > a[href*='book/tensor']").first.click()
    tab.wait_for_url("**/book/tensor/**")
    assert problems == []


@pytest.mark.spec("SITE-11")
def test_a_name_finds_its_definition_first(tab, problems):
    tab.goto("book/net/")
    for query, place in {
        "workspace.FeedBlob": "api/building/#minicaffe.workspace.FeedBlob",
        "minicaffe.brew.conv()": "api/building/#minicaffe.brew.conv",
        "caffe.Net": "api/caffe/#minicaffe.caffe.Net",
        "sharedata": "api/data/#minicaffe.tensor.Tensor.ShareData",
        "--weights": "commands/#train--weights",
        "-gpu": "commands/#demo--gpu",
        "GRAD-2": "spec/gradient/#GRAD-2",
        "Conv": "operators/#Conv",
        "net.Conv": "operators/#Conv",
        "--spec": "spec/#option-spec",
        "--with": "spec/#option-with",
        "Pooling": "layers/#Pooling",
        "base_lr": "solver/#solver.base_lr",
        "下降": "glossary/#sgd",
        "梯度": "glossary/#gradient",
    }.items():
        search(tab, query)
        first = tab.locator(".md-search-result__link").first
        expect(first).to_have_attribute("href", re.compile(f"{re.escape(place)}$"), timeout=10_000)
    tab.keyboard.press("Enter")
    expect(tab.locator("#gradient")).to_be_in_viewport()
    assert problems == []


@pytest.mark.spec("SITE-8")
def test_a_whole_file_is_copied_line_for_line(tab):
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    tab.goto("source/minicaffe/tensor.py/")
    tab.get_by_title("Copy to clipboard").click()
    source = (ROOT / "minicaffe" / "tensor.py").read_text(encoding="utf-8")
    assert tab.evaluate("navigator.clipboard.readText()").splitlines() == source.splitlines()


@pytest.mark.spec("SITE-5")
def test_on_a_phone_the_stepper_s_values_are_beside_its_buttons(site, tab):
    tab.set_viewport_size({"width": 375, "height": 667})
    tab.goto(page_with(site, "stepper"))
    widget = tab.locator("[data-widget=stepper]")
    widget.get_by_role("slider").press("End")
    widget.evaluate("widget => scrollBy(0, widget.getBoundingClientRect().top - 50)")
    for part in (".controls", ".current", ".written"):
        expect(widget.locator(part).last).to_be_in_viewport(ratio=0.9)


@pytest.mark.spec("SITE-5")
@pytest.mark.parametrize("name", ["stepper", "im2col"])
def test_after_back_a_slider_agrees_with_what_is_shown(site, tab, name):
    tab.goto(page_with(site, name))
    label = tab.locator(f"[data-widget={name}] label").first
    label.get_by_role("slider").press("End")
    tab.goto("glossary/")
    tab.go_back()
    expect(label.locator(".value")).to_have_text(label.get_by_role("slider").input_value())


@pytest.mark.spec("SITE-5")
def test_im2col_says_when_no_window_covers_a_pixel(site, tab):
    tab.goto(page_with(site, "im2col"))
    widget = tab.locator("[data-widget=im2col]")
    widget.get_by_role("slider", name="stride").fill("2")
    widget.locator(".image").get_by_text("6", exact=True).click()
    expect(widget.get_by_role("status")).to_contain_text("No column has pixel 6")
    expect(widget.locator(".chosen")).to_have_count(0)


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
        tab.goto(f"{address}{page_with(site, widget)}")
        assert tab.locator(f"[data-widget={widget}]").bounding_box()["height"] == 0
