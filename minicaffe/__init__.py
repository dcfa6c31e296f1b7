"""A small deep-learning framework to learn from.

from minicaffe import core, workspace, model_helper, brew, optimizer    # as in Caffe2
from minicaffe import caffe                                             # as in pycaffe
"""

from typing import TYPE_CHECKING

from minicaffe._support.definitions import built_ins as _built_ins
from minicaffe._support.moved import keep_old_paths as _keep_old_paths
from minicaffe._support.settings import set_num_threads, use_fast_paths
from minicaffe.context import seed
from minicaffe.errors import MinicaffeError

with _built_ins():
    from minicaffe import fast, operators  # noqa: F401  (importing an operator registers it)

__all__ = ["seed", "set_num_threads", "use_fast_paths", "MinicaffeError"]
__version__ = "0.1.0"

_keep_old_paths(__name__)
if not TYPE_CHECKING:
    from minicaffe._support.caffe2_names import missing_module as __getattr__  # noqa: F401
