"""What a reader types is neither changed nor lost. These tests type at a person's speed."""

import pytest
from playwright.sync_api import expect

from spec_tests.site.using import (
    FRAMEWORK,
    SIZE,
    WRONG,
    Block,
    click,
    press,
    store,
    stored,
    task,
    type_keys,
    write,
)

pytestmark = [pytest.mark.spec("SITE-13"), pytest.mark.needs("chromium", "pyodide")]
FILL = """() => {
    let text = "";
    for (let more = 1 << 23; more; more >>= 1) {
        try { localStorage["minicaffe-course:file:big.csv"] = text + "1".repeat(more); } catch {}
        text = localStorage["minicaffe-course:file:big.csv"] ?? "";
    }
}"""


def open_stage(tab):
    tab.goto("course/build/workspace/")
    place = task(tab, "build-workspace")
    expect(place.locator(".cm-content")).to_be_visible()
    return place


def answer(tab, yes):
    """Answer the next question that the page asks. The list gets its words."""
    asked = []
    tab.once("dialog", lambda d: (asked.append(d.message), d.accept() if yes else d.dismiss()))
    return asked


def test_the_editor_adds_nothing_but_a_new_line_s_indent(tab):
    store(tab, {FRAMEWORK: ""})
    place = open_stage(tab)
    type_keys(place, "import numpy as np\ndef f(x, xs=[\n]):\ny = x\nreturn y")
    lines = stored(tab)[FRAMEWORK].splitlines()
    assert [line.strip() for line in lines[:3]] == ["import numpy as np", "def f(x, xs=[", "]):"]
    assert [line.strip() for line in lines[3:]] == ["y = x", "return y"] and lines[4][0] == " "

    expect(place).to_contain_text("press Esc and then Tab")
    for key in ("Escape", "Tab"):
        tab.keyboard.press(key)
    expect(place.get_by_role("button", name="Earlier versions")).to_be_focused()


def test_two_tabs_keep_each_other_s_edits(tab, problems):
    store(tab, {FRAMEWORK: "one = 1\nword = 2\nend = 3"})
    here, there = open_stage(tab), open_stage(tab.context.new_page())
    here.get_by_text("word", exact=True).dblclick()
    for key, text in [("Home", "# top\n"), ("End", "  # bottom")]:
        there.locator(".cm-content").press(f"ControlOrMeta+{key}")
        type_keys(there, text)
    expect(here).to_contain_text("# bottom")
    type_keys(here, "two")
    assert stored(tab)[FRAMEWORK] == "# top\none = 1\ntwo = 2\nend = 3  # bottom"
    for _ in range(6):
        tab.keyboard.press("ControlOrMeta+z")
    assert stored(tab)[FRAMEWORK] == "# top\none = 1\nword = 2\nend = 3  # bottom"
    assert problems == []


def test_an_earlier_version_comes_back_after_a_reload(tab, problems):
    store(tab, {FRAMEWORK: WRONG})
    place = open_stage(tab)
    type_keys(place, "# ")
    tab.keyboard.press("ControlOrMeta+a")
    type_keys(place, "oops")
    tab.reload()
    click(place, "Earlier versions")
    expect(place.locator("option")).to_have_count(3)
    click(place, "Restore this version")
    assert stored(tab)[FRAMEWORK] == f"# {WRONG}" and "oops" in stored(tab).values()
    assert problems == []


def test_versions_are_thinned_and_the_first_stays(tab):
    place = open_stage(tab)
    for number in range(40):
        write(place, f"version = {number}  # long enough to be worth keeping")
    kept = [text for key, text in sorted(stored(tab).items()) if key.startswith("version:")]
    assert len(kept) == 30 and "= 0 " in kept[0] and "= 38 " in kept[-1]


def test_starting_again_asks_and_with_no_room_for_a_copy_changes_nothing(tab):
    store(tab, {FRAMEWORK: WRONG})
    tab.goto("course/build/operators/")
    place = task(tab, "build-operators")
    asked = answer(tab, yes=False)
    press(place, "Start again")
    assert "ALL of mycaffe.py" in asked[0] and stored(tab) == {FRAMEWORK: WRONG}

    tab.evaluate(FILL)
    answer(tab, yes=True)
    press(place, "Start again")
    expect(place.get_by_role("status")).to_contain_text("Nothing was changed")
    expect(place.locator(".output")).to_be_hidden()
    assert stored(tab)[FRAMEWORK] == WRONG and len(stored(tab)) == 2

    type_keys(place, "# more")
    expect(place.get_by_role("alert")).to_contain_text("not saving")
    other = tab.context.new_page()
    other.goto("course/your-work/")
    other.get_by_text("big.csv (5,").click()
    answer(other, yes=True)
    click(other.locator("details[open]"), "Remove")
    expect(place.get_by_role("alert")).to_be_hidden()
    assert stored(tab)[FRAMEWORK] == f"# more{WRONG}"

    answer(other, yes=True)
    click(other, "Clear this browser")
    expect(place).not_to_contain_text("return 7")
    assert stored(other) == {}


def test_an_edit_of_a_book_s_program_survives_a_reload_and_an_undo(tab, problems):
    tab.goto("book/tensor/")
    block = Block(tab, "import")
    block.edit("")
    type_keys(block.code, "print('mine')")
    tab.reload()
    expect(block.code.locator(".cm-content")).to_have_text("print('mine')")
    expect(block.built).to_be_hidden()
    click(block.actions, "Undo my edits")
    expect(block.built).to_be_visible()
    click(block.code, "Earlier versions")
    expect(block.code.locator(".kept")).to_have_text("print('mine')")
    assert problems == []


def test_without_its_editor_a_page_shows_the_work_and_says_what_happened(tab):
    store(tab, {SIZE: WRONG})
    tab.route("**/runtime/*/editor.js*", lambda route: route.abort("connectionreset"))
    tab.goto("course/inside/tensor/")
    place = task(tab, "tensor-size")
    expect(place.get_by_role("alert")).to_contain_text("could not be downloaded")
    expect(place).to_contain_text("return 7")
    tab.unroute("**/runtime/*/editor.js*")
    click(place, "Try again")
    expect(place.locator(".cm-content")).to_contain_text("return 7")

    tab.route("**/running/editor.js", lambda route: route.abort("connectionreset"))
    tab.reload()
    expect(place.get_by_text("Your work is safe")).to_be_visible()


@pytest.mark.parametrize("width", [375, 1280])
def test_back_and_reload_return_to_the_reader_s_place(tab, width):
    tab.set_viewport_size({"width": width, "height": 700})
    store(tab, {SIZE: "pass\n" * 200})
    tab.goto("course/inside/tensor/")
    expect(tab.locator(".task .cm-content").last).to_be_attached()
    heading, top = tab.locator("article h3").last, "one => one.getBoundingClientRect().top"
    tab.mouse.wheel(0, 1)
    for _ in range(3):  # the editors that come into view measure themselves
        heading.evaluate(f"one => scrollBy(0, ({top})(one) - 200)")
        tab.wait_for_timeout(100)
    for come_back in (tab.reload, lambda: (tab.goto("glossary/"), tab.go_back())):
        come_back()
        expect(tab.locator(".task .cm-content").last).to_be_attached()
        tab.wait_for_function(
            f"one => Math.abs(({top})(one) - 200) < 20", arg=heading.element_handle()
        )
        tab.wait_for_timeout(500)
        assert heading.evaluate(top) == pytest.approx(200, abs=20)
