"""A file for each chapter and a class for each exercise. A learner sees the test that fails."""
