"""The course: build a framework from an empty file, and then write the parts of minicaffe.

The content. `build/` is part one. `chapters/` and `finales/` are part two, which `catalog` reads
and `starters` turns into a learner's files. `tasks` lists both parts together.

The commands. `cli` parses them, `commands` and `grading` carry them out, `report` words the
results, and `folder` keeps the learner's files.

A check. `checker` has `isolation` call `worker`, where `splice` puts the learner's code in place of
ours and `spec_run` runs the tests. `guard`, `limits`, `console` and `advice` watch that happen.

Nothing here imports minicaffe until the learner's code is in it.
"""
