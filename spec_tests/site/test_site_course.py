"""The course's pages: what they hold, what the browser stores, and using them in Chromium."""

import base64
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from in_browser import course as commands
from in_browser import storage
from playwright.sync_api import expect
from sitegen import course
from sitegen.course import places
from sitegen.course.tasks import stage_files

from exercises.content import stage_solutions
from exercises.content.chapters import chapters, exercises, short_route
from exercises.content.stages import PARTS, find_stage, stages
from exercises.folder.files import Folder
from exercises.teaching import submissions
from spec_tests.harness.requirements import ROOT
from spec_tests.site.using import (
    FRAMEWORK,
    RIGHT,
    SIZE,
    WRONG,
    Block,
    click,
    press,
    store,
    stored,
    task,
    write,
)

pytestmark = pytest.mark.spec("SITE-10")
in_chromium = pytest.mark.needs("chromium", "pyodide")


def test_every_stage_and_exercise_has_its_place_and_its_hints():
    text = "".join(write_page() for write_page in course.generated_pages().values())
    tasks = [*stages(), *exercises()]
    assert re.findall(r'data-task="(.*?)"', text) == [one.name for one in tasks]
    assert text.count("data-hint=") == sum(len(one.hints) for one in tasks)
    for part in PARTS:
        whole = course.generated_pages()[places.solved_page(part)]()
        files = stage_solutions.solved_up_to(part.stages[-1].number)
        assert files["mycaffe.py"].rstrip() in whole
    assert all(files[name].rstrip() in whole for stage in part.stages for name in stage.files)
    route = course.generated_pages()[places.SHORT_ROUTE]().partition("The others")[0]
    assert re.findall(r"\[`(.*?)`\]", route) == [one.name for one in short_route()]


def test_each_chapter_of_the_book_links_to_its_chapter_of_the_course():
    for chapter in chapters():
        text = (ROOT / "docs" / "book" / chapter.book).read_text(encoding="utf-8")
        assert f"{{% exercises {chapter.slug} %}}" in text
    assert "(../course/inside/net.md)" in places.exercises("net", "book/net.md")


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("started") / "course")
    folder.start(solved=False)
    return folder.path


@pytest.fixture
def theirs(started, tmp_path, monkeypatch):
    """A course folder to upload."""
    monkeypatch.setattr(storage, "STARTED", started)
    monkeypatch.chdir(tmp_path)  # so that the test's folder is restored
    return shutil.copytree(started, tmp_path / "mine" / "course")


def upload(stored, folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    files = {
        path.relative_to(folder.parent).as_posix(): base64.b64encode(path.read_bytes()).decode()
        for path in paths
    }
    return commands.upload({"stored": stored, "words": [], "files": files})


def test_only_the_learner_s_own_work_is_stored(theirs, tmp_path):
    stored = {SIZE: RIGHT, "given:NN-tensor/tensor_size.py": "older", "hints:op-fc": "2"}
    stored |= {
        "file:notes/张量.txt": "mine\n",
        "passed:tensor-size": "0123",
        "skipped:op-fc": "yes",
    }
    folder = storage.to_folder(stored, tmp_path / "made")
    assert (folder.path / "01-tensor" / "tensor_size.py").read_text(encoding="utf-8") == RIGHT
    assert storage.from_folder(folder) == stored
    assert storage.from_folder(Folder(theirs)) == {}


@pytest.mark.parametrize("how", ["as it is", "renumbered", "without course.json", "loose"])
def test_an_upload_keeps_the_answer_that_it_replaces(theirs, how):
    answer = theirs / "01-tensor" / "tensor_size.py"
    answer.write_bytes(b"\xef\xbb\xbf" + WRONG.replace("\n", "\r\n").encode())
    if how == "renumbered":
        answer.parent.rename(theirs / "21-tensor")
    elif how == "without course.json":
        (theirs / "course.json").unlink()
    elif how == "loose":
        theirs = answer.parent
    mine = {SIZE: RIGHT, "passed:tensor-size": "0123", "file:build/mycaffe.py": "x = 1\n"}
    changes = upload(mine, theirs)["changes"]
    assert {key: text for key, text in changes.items() if not key.startswith("given:")} == {
        SIZE: WRONG,
        "file:saved/tensor_size.1.py": RIGHT,
        "checked:tensor-size": "null",  # it was another answer that passed
    }


def test_an_upload_leaves_out_a_file_that_would_fill_the_storage(theirs, capsys):
    (theirs / "build" / "data.csv").write_text("1," * 2_500_000)
    (theirs / "build" / "notes.txt").write_text("mine")
    assert upload({}, theirs)["changes"] == {"file:build/notes.txt": "mine"}
    assert "Left out build/data.csv" in capsys.readouterr().out


def test_a_downloaded_zip_uploads_as_it_was(theirs):
    stored = {"file:build/mycaffe.py": "name = '张量'\n", "hints:op-fc": "1"}
    zipped = commands.download({"stored": stored, "words": [], "files": {}})
    changes = commands.upload({"stored": {}, "words": [], "files": {"c.zip": zipped}})["changes"]
    assert changes.pop("given:build/mycaffe.py") and changes == stored


EDITS = {
    "edit:course/modern/tape/#12": "print('张量')",
    "edit:book/01-tensor/#3": "",
    "edit:#4": "1",
    "edit:course/build/net/#6": stage_solutions.files()["mycaffe.py"],  # pasted from a starter
}


def test_edited_blocks_are_in_the_zip_and_come_back_from_it(theirs, tmp_path):
    zipped = commands.download({"stored": EDITS, "words": [], "files": {}})
    (path := tmp_path / "course.zip").write_bytes(base64.b64decode(zipped))
    with zipfile.ZipFile(path) as archive:
        assert archive.read("course/edits/course+modern+tape+#12.txt").decode() == "print('张量')"
    (found,) = submissions.find([path], tmp_path / "scratch", may_be_class=True)
    assert found.path.name == "course" and not found.problem
    request = {"stored": {"edit:#4": "2", "edit:#5": "3"}, "words": [], "files": {"c.zip": zipped}}
    assert commands.upload(request)["changes"] == EDITS | {"file:saved/#4.1.txt": "2"}


def test_an_upload_names_an_answer_that_it_passes_over_and_keeps_the_edits(theirs, capsys):
    (theirs / "classifier.py").write_text("# mine")
    (theirs / "edits").mkdir()
    (theirs / "edits" / "#4.txt").write_text("1")
    assert upload({}, theirs)["changes"] == {"edit:#4": "1"}
    assert "Left out classifier.py, which belongs in build/." in capsys.readouterr().out


@in_chromium
def test_an_experiment_goes_into_the_download_and_comes_back(tab, tmp_path, problems):
    tab.goto("course/modern/tape/")
    write(tab.locator(".trial").last, "print('my experiment')")
    tab.goto("course/your-work/")
    with tab.expect_download() as download:
        click(tab, "Download course.zip")
    download.value.save_as(tmp_path / "course.zip")
    tab.once("dialog", lambda dialog: dialog.accept())
    click(tab, "Clear this browser")
    assert stored(tab) == {}
    tab.locator("input[accept='.zip']").set_input_files(tmp_path / "course.zip")
    expect(tab.locator("#course-folder .output")).to_contain_text("in them: 1.")
    tab.goto("course/modern/tape/")
    expect(tab.locator(".trial").last).to_contain_text("my experiment")
    assert problems == []


def test_starting_again_asks_about_every_file_that_it_replaces():
    assert "ALL of compiler.py and mytorch.py" in stage_files(find_stage("simplifying"))


def test_an_upload_that_is_no_course_changes_nothing(theirs, capsys):
    reply = commands.upload({"stored": {SIZE: RIGHT}, "words": [], "files": {"a.zip": "AAAA"}})
    assert reply == {"ok": False, "changes": {}}
    assert "not a zip file that opens" in capsys.readouterr().out


@in_chromium
def test_a_wrong_answer_a_right_one_a_reload_and_a_second_tab(tab, problems):
    tab.goto("course/inside/tensor/")
    other = tab.context.new_page()
    other.goto("course/inside/tensor/")
    tab.bring_to_front()
    size = task(tab, "tensor-size")
    write(size, WRONG)
    press(size, "Check")
    expect(size.locator(".output")).to_contain_text(re.compile("failed.*Got +7.*<b>dims</b>", re.S))
    expect(task(other, "tensor-size")).to_contain_text("return 7")

    write(size, RIGHT)
    press(size, "Check")
    expect(size.locator(".mark")).to_have_text("✓ passed")
    hints = tab.locator("[data-hint^='tensor-size ']:visible")
    expect(hints).to_have_count(1)
    hints.get_by_text("Hint 1").click()
    expect(hints).to_have_count(2)

    tab.reload()
    expect(size).to_contain_text("math.prod")
    expect(size.locator(".mark")).to_have_text("✓ passed")
    expect(hints).to_have_count(2)
    other.goto("course/your-work/")
    expect(other.locator("tr", has_text=chapters()[0].title)).to_contain_text("1 of")
    assert problems == []


@in_chromium
def test_a_new_edition_keeps_an_answer_and_renews_an_untouched_starter(tab, site):
    tab.goto("course/inside/tensor/")
    write(task(tab, "tensor-size"), WRONG)
    page = (site / "course/inside/tensor/index.html").read_text(encoding="utf-8")
    page = page.replace("Replace this line", "A newer line").replace('given="', 'given="new')
    tab.route("**/tensor/", lambda route: route.fulfill(body=page, content_type="text/html"))
    tab.reload()
    expect(task(tab, "tensor-size")).to_contain_text("return 7")
    expect(task(tab, "tensor-size")).to_contain_text("has changed this starter")
    tab.locator(".task .cm-content").nth(1).press("ControlOrMeta+End")
    expect(tab.locator(".task").nth(1)).to_contain_text("A newer line")


@in_chromium
def test_a_check_that_never_ends_is_stopped(tab):
    tab.clock.install()
    tab.goto("course/inside/tensor/")
    size = task(tab, "tensor-size")
    write(size, WRONG.replace("return 7", "while True: pass"))
    click(size, "Check")
    expect(size.get_by_role("status")).to_have_text("Checking…")
    tab.clock.fast_forward("01:00")
    expect(size.get_by_role("status")).to_contain_text("a loop that never ends")


@in_chromium
def test_a_stage_goes_to_a_folder_that_grade_takes_and_comes_back(tab, tmp_path, problems):
    stage = find_stage("workspace")
    tab.goto("course/build/workspace/")
    place = task(tab, stage.name)
    write(place, stage_solutions.solution(stage))
    press(place, "Check")
    expect(place.locator(".mark")).to_have_text("✓ passed")

    tab.goto("course/your-work/")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download").click()
    download.value.save_as(tmp_path / "course.zip")
    with zipfile.ZipFile(tmp_path / "course.zip") as archive:
        archive.extractall(tmp_path)
    grade = [sys.executable, "-m", "exercises", "grade", "--json", tmp_path / "course"]
    graded = subprocess.run(grade, cwd=ROOT, capture_output=True, encoding="utf-8").stdout
    assert re.search(rf'"{stage.name}",[^}}]*"status": "passed"', json.dumps(json.loads(graded)))

    (tmp_path / "course" / "01-tensor" / "tensor_size.py").write_text(WRONG, encoding="utf-8")
    tab.once("dialog", lambda dialog: dialog.accept())
    click(tab, "Clear this browser")
    expect(tab.locator("tr", has_text=stage.title)).to_contain_text("not passed yet")
    tab.locator("input[webkitdirectory]").set_input_files(tmp_path / "course")
    expect(tab.locator("#course-folder .output")).to_contain_text("in them: 2.")
    expect(tab.locator("tr", has_text=stage.title)).to_contain_text("✓ passed")
    tab.goto("course/inside/tensor/")
    expect(task(tab, "tensor-size")).to_contain_text("return 7")
    assert problems == []


@in_chromium
def test_starting_again_keeps_a_copy(tab, problems):
    tab.goto("course/inside/tensor/")
    size = task(tab, "tensor-size")
    write(size, WRONG)
    tab.once("dialog", lambda dialog: dialog.accept())
    press(size, "Start again")
    expect(size.locator(".cm-content")).to_contain_text("Count a tensor")
    tab.goto("course/your-work/")
    copy = tab.locator("#stored details", has_text="saved/tensor_size.1.py")
    assert copy.locator("code").text_content() == WRONG
    assert problems == []


@in_chromium
def test_what_an_older_site_stored_opens_whole(tab, problems):
    old = json.loads(Path(__file__).with_name("stored_by_dcae182.json").read_bytes())
    store(tab, old)
    before = stored(tab)
    tab.goto("course/your-work/")
    for title, state in [("Operators", "✓ passed"), ("A workspace", "changed since it passed")]:
        expect(tab.locator("tr", has_text=title).first).to_contain_text(state)
    after, moved = stored(tab), "file:NN-operator/op_same_shape.py"
    changed = {key for key in before if after.get(key) != before[key]}
    assert {key for key in changed if not key.startswith(("given:", "passed:"))} == {moved}
    assert before[moved] in [text for key, text in after.items() if key.startswith("file:saved/")]

    tab.goto("course/inside/operator/")
    shape = task(tab, "op-same-shape")
    expect(shape.locator(".mark")).to_have_text("✓ passed")
    expect(task(tab, "op-fc").locator(".mark")).to_have_text("skipped")
    press(shape, "Check")
    expect(shape.locator("samp")).to_contain_text("passed")
    assert problems == []


@in_chromium
def test_a_mark_and_an_output_hold_for_the_text_that_was_checked(tab, problems):
    stage = find_stage("workspace")
    store(tab, {FRAMEWORK: stage_solutions.solution(stage)})
    tab.goto("course/build/workspace/")
    place = task(tab, stage.name)
    press(place, "Check")
    expect(place.locator(".mark")).to_have_text("✓ passed")
    write(place, "张量")
    expect(place.locator(".mark")).to_have_text("changed since it passed")
    expect(place.locator(".output")).to_contain_text("before your latest edit")
    tab.keyboard.press("ControlOrMeta+z")
    expect(place.locator(".mark")).to_have_text("✓ passed")
    expect(place.locator(".output")).not_to_contain_text("before your latest edit")

    tab.keyboard.press("ControlOrMeta+End")
    tab.keyboard.insert_text("# A remark.")
    tab.goto("course/your-work/")
    expect(tab.locator("th .mark").first).to_contain_text("0 of 15 passed, 1 changed")
    press(tab, "Check what has changed")
    expect(tab.locator("th .mark").first).to_have_text("1 of 15 passed")
    assert problems == []


@in_chromium
def test_examples_and_experiments_run_on_the_learner_s_code(tab, problems):
    ours = stage_solutions.solution(find_stage("net"))
    store(tab, {FRAMEWORK: ours, SIZE: WRONG})
    tab.goto("course/build/net/")
    assert "python -m exercises" not in tab.locator("article").inner_text()
    example = Block(tab, "double and add")
    assert example.run() == example.code.locator("code").text_content().strip()

    experiment = Block(tab, "mycaffe.__doc__")
    experiment.edit("import mycaffe\nmycaffe.FetchBlob('never fed')")
    assert re.search(r'line 2.*"mycaffe.py", line', experiment.run(), re.DOTALL)
    tab.goto("course/inside/tensor/")
    assert Block(tab, "Tensor([2, 3]).size())").run().endswith("7")
    assert problems == []


@in_chromium
def test_a_getattr_that_calls_itself_is_named(tab):
    ours = stage_solutions.solution(find_stage("net"))
    loop = "\nNet.__getattr__ = lambda self, name: self.registry[name]\n"
    store(tab, {FRAMEWORK: ours + loop})
    tab.goto("course/build/net/")
    place = task(tab, "build-net")
    press(place, "Check")
    expect(place.locator("samp")).to_contain_text(re.compile("calls itself.*self.registry", re.S))
