"""What runs the suite: options, the closing table, and the link to docs/spec. Python 3.8 syntax."""
