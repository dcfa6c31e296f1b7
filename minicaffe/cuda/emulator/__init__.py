"""A GPU in software, for those who have none: set MINICAFFE_CUDA=emulate.

g++ compiles the same `.cu` files that nvcc does, and they run on the CPU behind pycuda's
interface, with every load and store checked. Read it in this order:

    cuda_c.h     the words that CUDA C adds to C++
    grid.cpp     how blocks, threads and barriers execute
    memory.cpp   how overruns and races are found
    traffic.cpp  how bytes and bank conflicts are counted
    driver.py    contexts, allocations, launches and products, refused where NVIDIA's would be
"""

from minicaffe.cuda.emulator.driver import Emulator as Emulator
from minicaffe.cuda.emulator.runtime import last_work

__all__ = ["last_work"]
