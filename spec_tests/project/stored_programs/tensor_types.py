"""The same four bytes under three element types."""

import numpy as np

from minicaffe.typemeta import TypeMeta

memory = bytes.fromhex("00 00 80 3f")
for kind in (np.float32, np.int32, np.uint8):
    meta = TypeMeta.Make(kind)
    print(f"{meta.name:8} {meta.itemsize} byte(s) each:", np.frombuffer(memory, meta.dtype))
