"""One program for the end of each chapter. A learner gets a copy, as finale.py."""
