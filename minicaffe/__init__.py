"""A small deep-learning framework to learn from.

from minicaffe import core, workspace, model_helper, brew, optimizer    # as in Caffe2
from minicaffe import caffe                                             # as in pycaffe
"""

from minicaffe import fast, operators  # noqa: F401  (importing an operator is what registers it)
from minicaffe.context import seed
from minicaffe.errors import MinicaffeError
from minicaffe.settings import set_num_threads, use_fast_paths

__all__ = ["seed", "set_num_threads", "use_fast_paths", "MinicaffeError"]
__version__ = "0.1.0"
