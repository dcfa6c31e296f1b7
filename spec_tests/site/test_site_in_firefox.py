"""Running a program and taking the course, in the system's own Firefox.

Playwright drives only a Firefox of its own making, so these use Mozilla's Marionette.
"""

import shutil
import socket

import pytest

pytestmark = pytest.mark.needs("firefox", "pyodide")


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def wait(self, condition):
        from marionette_driver import Wait, errors

        waiting = Wait(self.driver, 90, 0.3, errors.NoSuchElementException)
        return waiting.until(lambda _: condition())

    def find(self, selector):
        return self.wait(lambda: self.driver.find_element("css selector", selector))

    def expect(self, selector, text):
        self.wait(lambda: text in self.find(selector).get_property("textContent"))

    def press(self, place, label):
        button = self.find(place).find_element("xpath", f".//button[.='{label}']")
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", [button])
        button.click()

    def type(self, place, text):
        """Type one line over what an editor holds."""
        from marionette_driver.keys import Keys

        editor = self.find(f"{place} .cm-content")
        self.driver.execute_script("arguments[0].focus()", [editor])
        keys = self.driver.actions.sequence("key", "keyboard")
        keys.key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).send_keys(text).perform()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("firefox")
    log = str(folder / "log")
    driver = Marionette(
        port=port, app="fxdesktop", bin=shutil.which("firefox"), headless=True, gecko_log=log
    )
    driver.start_session()
    yield Firefox(driver)
    driver.quit()
    driver.cleanup()


@pytest.mark.spec("SITE-9")
def test_a_program_runs_and_an_endless_one_stops(firefox, address):
    firefox.driver.navigate(f"{address}book/tensor/")
    block, actions = ".step", ".step + .actions"
    firefox.press(actions, "Run")
    firefox.expect(actions, "Done.")
    assert firefox.find(".live samp").text.strip() == (
        firefox.find(".step ~ .ran samp").get_property("textContent")
    )
    firefox.press(actions, "Edit")
    firefox.type(block, "while True: print(6 * 7)")
    firefox.press(actions, "Run")
    firefox.expect(".live", "42\n42")
    firefox.press(actions, "Stop")
    firefox.expect(actions, "Stopped.")


@pytest.mark.spec("SITE-10")
def test_answers_are_checked_and_survive_a_reload(firefox, address):
    firefox.driver.navigate(f"{address}course/inside/tensor/")
    size = "[data-task=tensor-size]"
    firefox.type(size, "class Tensor:\ue006def size(self): return 7")  # \ue006 is Enter
    firefox.press(size, "Check")
    firefox.expect(f"{size} .live", "Got")
    firefox.type(
        size, "import math\ue006class Tensor:\ue006def size(self): return math.prod(self._dims)"
    )
    firefox.driver.refresh()
    firefox.find(f"{size} .cm-content")
    firefox.press(size, "Check")
    firefox.expect(f"{size} .mark", "✓ passed")
