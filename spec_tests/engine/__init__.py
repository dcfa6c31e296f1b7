"""Tests of what only minicaffe has: the C++-side classes, and each deliberate difference."""
