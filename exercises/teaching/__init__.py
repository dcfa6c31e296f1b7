"""Grading a class: `submissions` finds the work, `grading` marks it, `likeness` spots copies."""
