"""Programs run in place in Chromium, on the runtime that tools/fetch_runtime.py has fetched."""

import re

import pytest
from playwright.sync_api import expect

from spec_tests.site.using import Block, click, press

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
    block.edit("x = 1\nimport nunpy")
    assert re.search(r"line 2.*Did you mean numpy", block.run(), re.DOTALL)
    expect(block.actions).not_to_contain_text("browser")


def test_what_the_page_shows_is_of_the_code_that_it_shows(tab, problems):
    tab.goto("book/transformer/")
    training, prompt = Block(tab, "frameworks.ours()"), Block(tab, "prompt =")
    earlier, picture = (tab.get_by_role("img", name=n) for n in ("Attention for", "The training"))
    training.edit("print('mine', flush=True)\nwhile True: pass")
    for made_from_it in (training.built, prompt.built, picture):
        expect(made_from_it).to_be_hidden()
    expect(earlier).to_be_visible()

    click(training.actions, "Run")
    expect(training.output).to_have_text("mine")
    click(training.actions, "Undo my edits")
    for gone in (training.output, training.actions.get_by_role("button", name="Stop")):
        expect(gone).to_be_hidden()
    for back in (training.built, prompt.built, picture):
        expect(back).to_be_visible()
    assert problems == []


def test_a_slow_block_shows_its_progress_and_is_not_run_again(tab, problems):
    tab.goto("book/transformer/")
    training, prompt = Block(tab, "frameworks.ours()"), Block(tab, "prompt =")
    training.edit("def RunNet(): pass\nwhile True: RunNet()")
    click(prompt.actions, "Run")
    expect(prompt.actions.get_by_role("timer")).to_have_text(re.compile(r"block 1 of 2, .* runs"))
    click(prompt.actions, "Stop")

    takes_an_hour = "import time\nnow = time.perf_counter\ntime.perf_counter = lambda: now() + 3600"
    training.edit(f"import uuid\nweights = uuid.uuid4()\n{takes_an_hour}")
    prompt.edit("print(weights)")
    weights = prompt.run()
    prompt.edit("print(weights, 'again')")
    assert prompt.run() == f"{weights} again"
    expect(prompt.actions).to_contain_text("were not run again")
    press(prompt.actions, "Run from the start")
    expect(prompt.output).to_have_text(re.compile(f"^(?!{weights}).* again"))
    assert problems == []


def test_a_download_that_fails_is_named_and_can_be_tried_again(tab):
    tab.goto("book/tensor/")
    block, label = Block(tab, "import"), "Run"
    for lost in (r"pyodide\.asm\.mjs", r"\.wasm", r"numpy-.*\.whl"):
        tab.context.route(re.compile(lost), lambda route: route.abort("connectionreset"))
        click(block.actions, label)
        expect(block.actions).to_contain_text(re.compile(f"{lost} could not be downloaded"))
        tab.context.unroute(re.compile(lost))
        label = "Try again"
    press(block.actions, label)
    assert block.output.text_content().strip() == block.built.text_content().strip()
