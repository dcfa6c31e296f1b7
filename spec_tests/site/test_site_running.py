"""Programs run in place in Chromium, on the runtime that tools/fetch_runtime.py has fetched."""

import pytest
from playwright.sync_api import expect

from spec_tests.site.using import Block

pytestmark = [pytest.mark.spec("SITE-9"), pytest.mark.needs("chromium", "pyodide")]


def test_a_block_runs_after_those_it_continues_and_can_be_edited(tab, problems):
    asked = []
    tab.context.on("request", lambda request: asked.append(request.url))
    tab.goto("quick-start/", wait_until="networkidle")
    first, block = Block(tab, "CreateOperator"), Block(tab, 'core.Net("small")')
    assert [url for url in asked if "/runtime/" in url] == []

    block.actions.get_by_role("button", name="Run").click()
    expect(block.actions.get_by_role("progressbar")).to_be_visible()
    expect(block.output).to_have_text("[[100.5]]")  # 1·10 + 0·20 + 3·30 + 0.5, and nothing earlier
    expect(block.built).to_be_hidden()

    first.edit(first.code.text_content().replace("[[1, -2, 3]]", "[[1, 2, 3]]"))
    assert block.run() == "[[140.5]]"
    assert problems == []


def test_a_net_that_uses_threads_gives_what_the_page_shows(tab):
    tab.goto("book/net/")
    block = Block(tab, '"dag"')
    assert block.run() == block.built.text_content().strip()


def test_an_error_names_the_line_and_output_stays_text(tab, problems):
    tab.goto("book/tensor/")
    block = Block(tab, "import")
    block.edit("print('<img src=x onerror=alert(1)> 张量', end='')\n1 / 0")
    printed = block.run()
    assert printed.startswith("<img src=x onerror=alert(1)> 张量")
    assert "line 2" in printed and printed.endswith("ZeroDivisionError: division by zero")
    expect(block.output.locator("img")).to_have_count(0)
    assert problems == []


def test_stop_ends_an_endless_loop_and_the_next_run_works(tab, problems):
    tab.goto("book/tensor/")
    block = Block(tab, "import")
    block.edit("while True: print('again and again')")
    block.actions.get_by_role("button", name="Run").click()
    expect(block.output).to_contain_text("too long to show")
    block.actions.get_by_role("button", name="Stop").click()
    expect(block.actions.get_by_role("status")).to_have_text("Stopped.")
    block.actions.get_by_role("button", name="Undo my edits").click()
    assert block.run() == block.built.text_content().strip()
    assert problems == []


def test_a_block_that_needs_more_says_so_and_keeps_its_output(tab):
    tab.goto("book/cuda/")
    block = Block(tab, "CopyCPUToGPU")
    expect(block.actions).to_contain_text("needs a C++ compiler")
    expect(block.actions.get_by_role("button")).to_have_count(0)
    expect(block.built).to_be_visible()

    tab.goto("book/tensor/")
    block = Block(tab, "import")
    block.edit("import matplotlib")
    block.run()
    expect(block.actions).to_contain_text("This needs matplotlib")
    expect(block.built).to_be_visible()
