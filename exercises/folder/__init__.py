"""A learner's folder.

`files` writes it and notes the progress, `starters` makes the file of an exercise from the
project's source, and `solutions` shows the course's own answer. `migration` keeps a folder from
an earlier release working, by the table in `renames`.
"""
