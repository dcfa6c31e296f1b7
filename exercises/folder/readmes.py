"""The README of a course folder, and that of each chapter in it."""

from exercises.content.chapters import Chapter

COURSE = """\
# Your course folder

**Start with [build/README.md](build/README.md).**

| Folder | What you do there |
|---|---|
| `build/` | Part one. You build a deep-learning framework from an empty file, and train it. |
| `build/`, again | The modern part, from `MODERN.md`: eager tensors, a compiler and a GPU. |
| `01-tensor/` and on | Part two. You write minicaffe's own functions. Each has a `README.md`. |

Run these in the Python into which you installed minicaffe:

```sh
python -m exercises status        # how far you are, and what to read next
python -m exercises check build   # check part one, up to the first stage that fails
python -m exercises check modern  # the same for the modern part
python -m exercises skip repeats  # leave out the exercises of part two that repeat part one
python -m exercises hint          # a hint for what you are working on
python -m exercises --help        # all the commands
```

The files here are yours to edit, apart from `course.json`, in which the commands note your
progress. A path that begins with `minicaffe/` or `docs/` is in your clone of minicaffe.
"""


def of_chapter(chapter: Chapter) -> str:
    """Return a chapter's text, with its list of exercises."""
    listed = "".join(
        f"{number}. `{exercise.file_name}`: {exercise.title}"
        + " (repeats part one)" * bool(exercise.repeats)
        + "\n"
        for number, exercise in enumerate(chapter.exercises, start=1)
    )
    title, _, text = chapter.text.partition("\n")
    remarks = ["This chapter is optional: `train` and the other chapters do not need it."]
    remarks = remarks * chapter.optional + [_about_the_book(chapter)] * bool(chapter.book)
    return "\n\n".join([title, *remarks, text.lstrip("\n")]) + (
        f"\n## The exercises, in order\n\n{listed}\n"
        f"Then `python -m exercises run {chapter.slug}` runs `finale.py` on your code.\n"
        f"{chapter.finale}\n"
    )


def _about_the_book(chapter: Chapter) -> str:
    # A course folder may be anywhere, and may be handed on, so no link could lead to the clone.
    page = f"`docs/book/{chapter.book}` in your clone of minicaffe"
    link = f"Read this subject's chapter of the book, {page},\n"
    if chapter.read_book == "before":
        return (
            f"{link}**before** these exercises, because its pictures help. It quotes some of the "
            "answers, so pass over\nthe package's code for now."
        )
    return f"{link}**after** these exercises. It explains the same code, and shows the answers."
