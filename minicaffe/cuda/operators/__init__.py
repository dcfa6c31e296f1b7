"""The operators that have kernels of their own. Importing this package registers them.

Each shares its schema, and so its checks and shapes, with the numpy operator of the same name in
`minicaffe.operators`, which says what it computes. What is left here is to launch the kernels. FC,
Conv, the updates and the other `PortableOperator`s need no kernel of their own.
"""

from minicaffe.cuda.operators import (  # noqa: F401
    arithmetic,
    copying,
    elementwise,
    normalization,
    pooling,
    softmax,
    stand_ins,
)
