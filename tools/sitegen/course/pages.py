"""A page for each part, stage and chapter, with the text that the course folder has."""

import re

from exercises.content import stage_solutions
from exercises.content.chapters import Chapter
from exercises.content.stages import PART_ONE, Part, Stage, stages
from sitegen import runtime
from sitegen.course import places, tasks
from sitegen.listings import language_of
from sitegen.markup import fenced, folded
from sitegen.paths import ROOT, link

FENCE = re.compile(r"(^ *```.*?^ *```$)", re.MULTILINE | re.DOTALL)
EXAMPLE = re.compile(r"^```pycon\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
COMMANDS = re.compile(r"```sh\n(python -m exercises (check|run) .*\n)+```")
HOW_TO_WORK = re.compile(r"^## How to work\n(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
NO_RUNTIME = """\
!!! note "This copy of the site has no editor"
    It was built without [its runtime]({publish}). Read here, and do the work in
    [a course folder]({course}).

"""
IN_A_BROWSER = """\
## How to work

You can do it all on these pages, with nothing installed. Read a stage's text, and write your code
in the editor under "Your code". It is saved in this browser as you type.

| Press | To |
|---|---|
| **Check** | Test your code. If it fails, you see the example that was tried, and your own line. |
| **Run the demo** | See a short program use your code, once the stage passes. You can edit it. |
| **Run**, under lines that begin with `>>>` | Try the text's example on your code. |
| **Run**, under "Try it out" | Run an experiment of your own. |
| **Hint 1**, and **Our solution** | Get help. Each hint that you open offers the next. |
| **Earlier versions** | Bring back your file as it was before. |

"""


def adapted(text: str, page: str) -> str:
    """Make a text of the course folder fit the site: link the files it names, and run nothing."""

    def linked(match: re.Match[str]) -> str:
        path = match[1]
        if not (ROOT / path).is_file():
            return match[0]
        if path.startswith("docs/") and path.endswith(".md"):
            return f"[{match[0]}]({link(page, path.removeprefix('docs/'))})"
        return f"[[{path}]]"

    parts = FENCE.split(text)
    parts[::2] = [re.sub(r"(?<!\[)`(\w+/[\w/.-]+)`", linked, part) for part in parts[::2]]
    parts[1::2] = [part.replace("```python\n", "```python fragment\n") for part in parts[1::2]]
    return "".join(parts) + "\n"


def runtime_note(page: str) -> str:
    """Say where the work is kept, or that this build of the site cannot take any."""
    if not runtime.is_fetched():
        publish, course = link(page, "how-to/publish.md"), link(page, "course/index.md")
        return NO_RUNTIME.format(publish=publish, course=course)
    if page == places.PROGRESS:
        return ""
    return (
        "What you type is saved in this browser only. "
        f"[Download a copy]({link(page, places.PROGRESS)}) when you stop. "
        "Where the text names the command `check`, `run`, `skip` or `reset`, press its button.\n"
        "{ .aside }\n\n"
    )


def experiment(task: str, about: str, code: str) -> str:
    """Give the reader a place to run anything on their own code."""
    block = tasks.trial(code, task, is_example=False)
    return f"## Try it out\n\n{about}\n\n{block}\n\n" * runtime.is_fetched()


def listing(name: str, text: str) -> str:
    """Show a whole file under its name."""
    return fenced(language_of(name), text.rstrip(), name)


def part(one: Part) -> str:
    """Introduce a part, and show the files that it gives."""
    page, files = places.page_of(one), tasks.given_files()
    text = adapted(files[one.readme_file], page)
    if runtime.is_fetched():
        text = HOW_TO_WORK.sub(
            lambda section: IN_A_BROWSER + folded("On the command line", section[1].strip()), text
        )
    for unit in one.stages:
        address = link(page, places.page_of(unit))
        text = text.replace(
            f"| {unit.number} {unit.slug} |", f"| {unit.number} [{unit.slug}]({address}) |"
        )
    first = one.stages[0]
    text += f"[Start stage {first.number}]({link(page, places.page_of(first))}){{ .md-button }}\n\n"
    if one != PART_ONE and runtime.is_fetched():
        text += "If you have not done part one, this button gives you our two files.\n\n"
        text += tasks.command_button("Skip part one", f"command skip {PART_ONE.name}")
    given = files.keys() - {name for unit in stages() for name in unit.files}
    for name in sorted(given & {path.name for path in one.solved.iterdir()}):
        text += folded(f"{name}, which is given", listing(name, files[name]))
    return text


def stage(one: Stage) -> str:
    """Show a stage's text, with the learner's files just before what there is to run."""
    page = places.page_of(one)
    text = adapted(one.text, page)
    can_run = runtime.is_fetched() and not one.needs_command_line
    if can_run:
        text = EXAMPLE.sub(lambda block: tasks.trial(block[1], one.name, is_example=True), text)
        text = COMMANDS.sub("Press **Check** above, and then **Run the demo**.", text, count=1)
    before, heading, after = text.partition("## Run and see")
    work = f"## Your code\n\n{runtime_note(page)}{tasks.stage_files(one)}"
    begun = {name for earlier in stages()[: one.number] for name in earlier.files}
    for name in one.part.shared:
        if name in begun and name not in one.files:
            work += folded(f"Your {name}, which this stage builds on", tasks.build_file(name))
    work += folded(f"The demo, {one.demo_file}", tasks.build_file(one.demo_file))
    if can_run:
        module = one.file.removesuffix(".py")
        code = f"import numpy as np\nimport {module}\n\nprint({module}.__doc__)"
        work += experiment(one.name, "Write anything here, and run it on your files.", code)
    return before + work + heading + after


def solved(one: Part) -> str:
    """Show the whole of our answer to a part."""
    files = stage_solutions.solved_up_to(one.stages[-1].number)
    spoiler = "If you mean to take the course, read them afterwards. Your own design may differ."
    if one == PART_ONE:
        return (
            "---\nhide: [toc]\n---\n# Our mycaffe.py, whole\n\n"
            f"These {len(files['mycaffe.py'].splitlines())} lines are our answer to "
            "[part one](index.md): a whole deep-learning framework, on numpy alone. "
            f"{spoiler}\n\n{listing('mycaffe.py', files['mycaffe.py'])}\n"
        )
    text = f"# Our files, whole\n\nThese are our answer to [this part](index.md). {spoiler}\n\n"
    for name in dict.fromkeys(name for unit in one.stages for name in unit.files):
        text += f"## {name}\n\n{listing(name, files[name])}\n\n"
    return text


def chapter(one: Chapter) -> str:
    """Show a chapter's text, its exercises and its finale."""
    page = places.page_of(one)
    title, _, text = adapted(one.text, page).partition("\n")
    remarks = ["This chapter is optional."] * one.optional
    if one.book:
        book = f"[its chapter of the book]({link(page, f'book/{one.book}')})"
        remarks.append(f"Read {book} **{one.read_book}** these exercises. It shows some answers.")
    text = f"{title}\n\n{' '.join(remarks)}\n{text}## Exercises\n\n{runtime_note(page)}"
    for exercise in one.exercises:
        text += f"### {exercise.title} {{#{exercise.name}}}\n\n{tasks.exercise_file(exercise)}"
    program = one.program.read_text(encoding="utf-8")
    text += f"## The finale\n\nThe finale is a program that runs on your code. {one.finale}\n\n"
    text += folded("finale.py", tasks.editable(f"{tasks.chapter_folder(one)}/finale.py", program))
    if not runtime.is_fetched() or any(exercise.is_cuda for exercise in one.exercises):
        return f"{text}`python -m exercises run {one.slug}` runs it.\n"
    about = "Write anything here. It runs on minicaffe, with your answers in place of its own code."
    code = "from minicaffe.tensor import Tensor\n\nprint(Tensor([2, 3]).size())"
    text += tasks.command_button("Run the finale", f"command run {one.slug}")
    return text + experiment(one.exercises[0].name, about, code)
