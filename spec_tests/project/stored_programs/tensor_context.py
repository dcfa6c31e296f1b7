"""A context at work, with no tensor around it."""

import numpy as np

from minicaffe.context import CPUContext
from minicaffe.typemeta import TypeMeta

context = CPUContext()
buffer = context.New(TypeMeta.Make(np.float32), 3)
context.Copy(3, np.array([1, 2, 3], np.float32), buffer)
context.math.scal(3, 10.0, buffer)
context.FinishDeviceComputation()
print(context.device, buffer)
