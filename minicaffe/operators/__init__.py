"""The operators, one family to a module. Importing this package registers them all.

An operator is reached through the registry, by its type's name; the classes are not public.
"""

from minicaffe.operators import (  # noqa: F401
    activation,
    arithmetic,
    batch_norm,
    batches,
    checkpoint,
    convolution,
    copying,
    db_input,
    detection,
    dropout,
    elementwise,
    fill,
    gather,
    joining,
    layer_norm,
    linear,
    loss,
    lrn,
    monitoring,
    pooling,
    python,
    readers,
    reduction,
    reshaping,
    scaling,
    schedule,
    softmax,
    update,
)
