"""What a reader does with an editor and its buttons."""

from playwright.sync_api import expect

from exercises.content.chapters import find_exercise
from exercises.folder import starters

PREFIX = "minicaffe-course:"
SIZE, FRAMEWORK = "file:NN-tensor/tensor_size.py", "file:build/mycaffe.py"
RIGHT = starters.solution(find_exercise("tensor-size"))
WRONG = "class Tensor:\n    def size(self):\n        print('<b>dims</b>')\n        return 7\n"


def write(place, text):
    """Replace what an editor holds."""
    editor = place.locator(".cm-content").first
    editor.click()
    editor.press("ControlOrMeta+a")
    place.page.keyboard.insert_text(text)


def type_keys(place, text):
    """Type as a quick person does, with a pause before Enter in which a popup could open."""
    place.locator(".cm-content").first.focus()
    for key in text:
        place.page.wait_for_timeout(300 if key == "\n" else 60)
        place.page.keyboard.type(key)


def stored(tab):
    """What the browser holds of the reader's."""
    entries = tab.evaluate("({...localStorage})").items()
    return {key.removeprefix(PREFIX): value for key, value in entries if key.startswith(PREFIX)}


def store(tab, entries):
    """Put entries in the browser's storage, as an earlier visit would have."""
    tab.goto("search/entries.json")
    entries = {PREFIX + key.removeprefix(PREFIX): value for key, value in entries.items()}
    tab.evaluate("entries => void Object.assign(localStorage, entries)", entries)


def click(place, name):
    place.get_by_role("button", name=name, exact=True).first.click()


def press(actions, name):
    """Press a button that calls Python, and wait for the call to end."""
    click(actions, name)
    expect(actions.get_by_role("button", name="Stop", exact=True)).to_be_hidden()


class Block:
    """The first block of a program that holds some text."""

    def __init__(self, tab, text):
        block = tab.locator(".step, .trial", has_text=text).first
        name = block.evaluate("block => block.id ||= `trial-${performance.now() * 10 | 0}`")
        self.code, self.built = tab.locator(f"#{name}"), tab.locator(f"#{name}-ran")
        self.actions = tab.locator(f"#{name} + .actions")
        self.output = tab.locator(f"#{name} + .actions + .output samp")

    def edit(self, text):
        if not self.code.locator(".cm-content").count():
            self.actions.get_by_role("button", name="Edit", exact=True).click()
        write(self.code, text)

    def run(self):
        press(self.actions, "Run")
        return self.output.text_content().strip()


def task(tab, name):
    return tab.locator(f".task[data-task={name}]")
