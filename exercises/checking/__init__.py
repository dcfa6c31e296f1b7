"""Running an answer, and saying what is wrong with it.

`checker` has `isolation` call `worker`, while `limits` and `console` watch. For a stage,
`stage_runner` calls the tests, `culprit` finds the line to blame and `stage_advice` adds a note.
For an exercise, `splice` puts the learner's code in place of ours, `spec_run` runs the tests,
`guard` keeps the answer from borrowing ours, and `advice` adds a note.
"""
