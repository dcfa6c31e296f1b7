"""The course: write minicaffe's functions yourself, then train a network on them.

`chapters/` and `finales/` are the content, which `catalog` reads. `starters` turns the package's
source into a learner's files, and `folder` keeps them. To check one, `checker` starts a process in
which `splice` has put the learner's code in place of ours, and runs the exercise's spec tests.

Nothing here imports minicaffe until the learner's code is in it.
"""
