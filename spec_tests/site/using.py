"""What a reader does with an editor and its buttons."""

from playwright.sync_api import expect

from exercises.content.chapters import find_exercise
from exercises.folder import starters

RIGHT = starters.solution(find_exercise("tensor-size"))
WRONG = "class Tensor:\n    def size(self):\n        print('<b>dims</b>')\n        return 7\n"


def write(place, text):
    """Replace what an editor holds."""
    editor = place.locator(".cm-content")
    editor.click()
    editor.press("ControlOrMeta+a")
    place.page.keyboard.insert_text(text)


def press(actions, name):
    """Press a button that calls Python, and wait for the call to end."""
    actions.get_by_role("button", name=name, exact=True).click()
    expect(actions.get_by_role("button", name="Stop", exact=True)).to_be_hidden()


class Block:
    """The first block of a program that holds some text."""

    def __init__(self, tab, text):
        name = tab.locator(".step", has_text=text).first.get_attribute("id")
        self.code, self.built = tab.locator(f"#{name}"), tab.locator(f"#{name}-ran")
        self.actions = tab.locator(f"#{name} + .actions")
        self.output = tab.locator(f"#{name} + .actions + .output")

    def edit(self, text):
        if not self.code.locator(".cm-content").count():
            self.actions.get_by_role("button", name="Edit", exact=True).click()
        write(self.code, text)

    def run(self):
        press(self.actions, "Run")
        return self.output.text_content().strip()


def task(tab, name):
    return tab.locator(f".task[data-task={name}]")
