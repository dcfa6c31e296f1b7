"""A small deep-learning framework to learn from.

from minicaffe import core, workspace, model_helper, brew, optimizer    # as in Caffe2
from minicaffe import caffe                                             # as in pycaffe
"""

from typing import TYPE_CHECKING

from minicaffe import fast, operators  # noqa: F401  (importing an operator registers it)
from minicaffe.context import seed
from minicaffe.errors import MinicaffeError
from minicaffe.op import use_fast_paths
from minicaffe.threads import set_num_threads

__all__ = ["seed", "set_num_threads", "use_fast_paths", "MinicaffeError"]
__version__ = "0.2.0"

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists

    def __getattr__(name: str) -> object:
        if name in ("cnn", "modeling", "models", "predictor_exporter", "rnn_cell", "visualize"):
            # An import statement would hide the message of an AttributeError.
            raise ImportError(f'Caffe2 has "{name}", but minicaffe leaves it out.')
        raise AttributeError(f"module 'minicaffe' has no attribute {name!r}")
