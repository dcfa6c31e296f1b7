"""One right kernel and two wrong ones, on the emulator."""

import os
import textwrap
from pathlib import Path

import numpy as np

from minicaffe.cuda import Kernel, to_device
from minicaffe.errors import DeviceError

os.environ["MINICAFFE_CUDA"] = "emulate"
source = Path("lesson.cu").resolve()
grid, block = (3, 1), (4, 1, 1)  # 3 blocks of 4 threads, for 10 elements

for name in ("axpy", "overrun", "race"):
    x, y = to_device(np.arange(10, dtype=np.float32)), to_device(np.ones(10, np.float32))
    try:
        Kernel(source, name).launch(grid, block, 10, 2.0, x, y)
        print(y.get())
    except DeviceError as error:
        print(textwrap.fill(str(error), 80, subsequent_indent="  "))
