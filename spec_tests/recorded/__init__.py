"""Answers recorded from the originals, beside the scripts that record them."""
