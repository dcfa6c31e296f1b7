"""What the tests of this page have in common."""

from minicaffe.op import make_op


def sums(*steps):
    return [make_op("Sum", *step.split(">")) for step in steps]
