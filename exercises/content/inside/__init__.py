"""The chapters in which the learner rewrites minicaffe's functions, and their closing programs."""
