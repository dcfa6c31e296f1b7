"""What the course teaches, and the modules that read it.

`build/` is part one, in which the learner writes a framework from an empty file. `stages` reads its
texts, hints and wrong answers, and `stage_solutions` cuts each answer from the solved files.

`inside/` is part two. `chapters` reads it, and `source` finds the functions that it asks for.
`tasks` lists the whole course.
"""
