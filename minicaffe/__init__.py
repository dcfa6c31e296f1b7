"""A small deep-learning framework to learn from."""

__version__ = "0.1.0"
