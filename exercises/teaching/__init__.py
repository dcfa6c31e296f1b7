"""Grading a class.

`submissions` finds the work and `grading` marks it. `likeness` spots a copy of our solution, and
`unstarted` a stage that was never begun.
"""
