"""Graphs that hypothesis makes up. It is seeded, so every run tries the same ones."""

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from minicaffe import core, workspace
from spec_tests.harness.running import feed

quick = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


# Each step reads and writes these few names, so blobs are shared, repeated and overwritten often.
ARITY = {"Tanh": 1, "Sigmoid": 1, "Scale": 1, "FC": 1, "Add": 2, "Sub": 2, "Mul": 2, "Sum": 3}


INPUTS = {"x": (2, 3), "z": (2, 3), "w": (3, 3), "b": (3,)}


@st.composite
def graphs(draw, overwriting=True):
    """A list of (type, inputs, output). Every blob but the weights has one shape."""
    steps, written = [], ["x", "z"]
    for index in range(draw(st.integers(1, 8))):
        type = draw(st.sampled_from(list(ARITY)))
        inputs = [draw(st.sampled_from(written)) for _ in range(ARITY[type])]
        # Of the inputs, only a first and single one may be overwritten by every type but FC.
        free = [name for name in written[2:] if name not in inputs[1:]]
        free = [name for name in free if type != "FC" or name != inputs[0]] if overwriting else []
        output = draw(st.sampled_from([f"h{index}", *free]))
        steps.append((type, inputs + ["w", "b"] * (type == "FC"), output))
        written += [output] * (output not in written)
    return steps


def build(steps):
    net = core.Net("random")
    for type, inputs, output in steps:
        getattr(net, type)(inputs, output, **({"scale": -1.5} if type == "Scale" else {}))
    return net


def fresh_inputs(impl):
    rng = np.random.default_rng(0)
    values = {name: rng.uniform(-1, 1, shape) for name, shape in INPUTS.items()}
    workspace.ResetWorkspace()
    feed(impl, **values)
    return values
