"""Running a program and taking the course, in the system's own Firefox."""

import pytest
from playwright.sync_api import expect

from spec_tests.site.using import RIGHT, WRONG, Block, press, task, write

pytestmark = pytest.mark.needs("firefox", "pyodide")
BROWSER = "firefox"


@pytest.mark.spec("SITE-9")
def test_a_program_runs_and_an_endless_one_stops(tab, problems):
    tab.goto("quick-start/")
    block = Block(tab, 'core.Net("small")')
    assert block.run() == "[[100.5]]"
    block.edit("print('begun')\nwhile True: pass")
    block.actions.get_by_role("button", name="Run").click()
    expect(block.output).to_have_text("begun")
    block.actions.get_by_role("button", name="Stop").click()
    expect(block.actions.get_by_role("status")).to_have_text("Stopped.")
    assert problems == []


@pytest.mark.spec("SITE-10")
def test_answers_are_checked_and_survive_a_reload(tab, problems):
    tab.goto("course/inside/tensor/")
    size = task(tab, "tensor-size")
    write(size, WRONG)
    press(size, "Check")
    expect(size.locator(".output")).to_contain_text("failed")
    write(size, RIGHT)
    tab.reload()
    press(size, "Check")
    expect(size.locator(".mark")).to_have_text("✓ passed")
    assert problems == []
