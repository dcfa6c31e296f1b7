"""Kernel: a function in a .cu file, callable from Python.

The driver takes a kernel's arguments as raw bytes and trusts them. So the first call with a new
set of types reads the kernel's parameters from its source, checks the arguments against them, and
has the file compiled for those types. Later calls only pack the arguments and queue the launch.
"""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np

from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.compiler import kernel_parameters
from minicaffe.cuda.cublas import DType
from minicaffe.cuda.device import Device
from minicaffe.cuda.driver import Function, Module
from minicaffe.errors import DeviceError, quote, suggest
from minicaffe.formats.files import FilePath, read_bytes

FOLDER = Path(__file__).with_name("kernels")
THREADS = 256  # in a block; kernels/common.cuh has the same number
MAX_BLOCKS = 8192  # enough to fill the largest GPU several times over

C_TYPES: dict[str, DType] = {
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
    "bool": np.dtype(np.bool_),
    "signed char": np.dtype(np.int8),
    "unsigned char": np.dtype(np.uint8),
    "short": np.dtype(np.int16),
    "unsigned short": np.dtype(np.uint16),
    "int": np.dtype(np.int32),
    "unsigned": np.dtype(np.uint32),
    "long long": np.dtype(np.int64),
    "unsigned long long": np.dtype(np.uint64),
}
_C_NAMES = {dtype: name for name, dtype in C_TYPES.items()}
# The types that a launch decides, and what they are if no array does.
GENERIC_TYPES = {"Dtype": "float", "Other": "int"}


class Kernel:
    """`extern "C" __global__ void name(...)`, in the file at some path.

    Call it for a grid-stride loop, or use `launch` for any other grid. `Dtype` and `Other` stand
    for the types of the arrays that it is given, and the file may include "common.cuh".
    A pointer takes a `DeviceArray`, None, or a bare address. A struct of ints takes a tuple.
    """

    def __init__(self, file: FilePath, name: str) -> None:
        self.path, self.name = Path(file).absolute(), name
        self._prepared: dict[tuple[object, ...], tuple[Device, Function]] = {}

    def __call__(self, n: int, *args: object) -> None:
        """Launch a grid-stride loop over `n` things, which is the kernel's first argument."""
        if n:
            self.launch((blocks_for(n), 1), (THREADS, 1, 1), n, *args)

    def one_block_each(self, n: int, *args: object) -> None:
        """Launch a block for each of `n` things, which is the kernel's first argument."""
        if n:
            self.launch((int(n), 1), (THREADS, 1, 1), n, *args)

    def launch(self, grid: tuple[int, ...], block: tuple[int, int, int], *args: Any) -> None:
        """Queue a launch of any shape, and return without waiting for it."""
        types: list[object] = []
        values: list[object] = []
        for arg in args:
            if isinstance(arg, DeviceArray):
                types += arg.device, arg.dtype
                values.append(arg.address)
            else:
                types.append(len(arg) if isinstance(arg, tuple) else type(arg))
                values += arg if isinstance(arg, tuple) else [0 if arg is None else arg]
        key = tuple(types)
        if key not in self._prepared:
            self._prepared[key] = self._prepare(args)
        device, function = self._prepared[key]
        device.call(function.prepared_async_call, grid, block, device.stream, *values)

    def __getstate__(self) -> dict[str, object]:
        """A copy or a pickle prepares its own launches."""
        return {**vars(self), "_prepared": {}}

    def _source(self) -> str:
        """Return the file's text, with the same line ends however it was saved."""
        lines = read_bytes(self.path).splitlines()
        return b"\n".join(lines).decode("utf-8-sig", errors="replace")

    def _prepare(self, args: tuple[Any, ...]) -> tuple[Device, Function]:
        file = self.path.name
        text = self._source()
        kernels = kernel_parameters(text)
        if self.name not in kernels:
            raise DeviceError(
                f'{quote(file)} has no extern "C" __global__ void {self.name}.'
                f"{suggest(self.name, kernels)}"
            )
        try:
            device = _device_of(args)
            generics, formats = _match(kernels[self.name], args)
        except DeviceError as error:
            raise DeviceError(f"Kernel {self.name} in {quote(file)}: {error}") from None
        module = _load(device, specialise(text, file, generics))
        return device, device.call(module.get_function, self.name).prepare(formats)


@functools.cache
def kernel(file: str, name: str) -> Kernel:
    """Return one of minicaffe's own kernels. It is cached, so it is prepared only once."""
    return Kernel(FOLDER / file, name)


def blocks_for(n: int) -> int:
    """Return how many blocks to give a grid-stride loop over `n` things."""
    return min((int(n) + THREADS - 1) // THREADS, MAX_BLOCKS)


def specialise(text: str, file_name: str, generics: dict[str, str]) -> str:
    """Put the definitions of Dtype and Other before a file, which keeps its line numbers."""
    definitions = [f"typedef {real} {name};" for name, real in (GENERIC_TYPES | generics).items()]
    escaped = "".join(f"\\{byte:03o}" for byte in os.fsencode(file_name))
    return "\n".join([*definitions, f'#line 1 "{escaped}"', text])


def headers() -> dict[str, str]:
    """Return the files that a kernel may include."""
    return {path.name: path.read_text(encoding="utf-8") for path in FOLDER.glob("*.cuh")}


@functools.cache
def _load(device: Device, source: str) -> Module:
    return device.call(device.driver.load_module, source, headers())


def _device_of(args: tuple[Any, ...]) -> Device:
    if any(isinstance(arg, np.ndarray) for arg in args):
        raise DeviceError("a numpy array is in the host's memory. Copy it over with to_device.")
    devices = {arg.device for arg in args if isinstance(arg, DeviceArray)}
    if len(devices) != 1:
        raise DeviceError(f"its arrays must be on one GPU, not on {len(devices)}.")
    return devices.pop()


def _match(parameters: list[str], args: tuple[Any, ...]) -> tuple[dict[str, str], str]:
    """Check arguments against parameters. Return the generic types, and the `struct` format."""
    if len(parameters) != len(args):
        raise DeviceError(f"it takes ({', '.join(parameters)}), not {len(args)} arguments.")
    generics: dict[str, str] = {}
    for parameter, arg in zip(parameters, args, strict=True):
        if isinstance(arg, DeviceArray):
            declared, real = _type_of(parameter), _C_NAMES.get(arg.dtype)
            if real and declared in GENERIC_TYPES:
                declared = generics.setdefault(declared, real)
            if "*" not in parameter or declared != real:
                raise DeviceError(f"`{parameter}` cannot take an array of {arg.dtype}.")
    formats = map(functools.partial(_format, GENERIC_TYPES | generics), parameters, args)
    return generics, "".join(formats)


def _type_of(parameter: str) -> str:
    """Return "float" for `const float* x`."""
    *words, _ = parameter.replace("*", " ").replace("unsigned int", "unsigned").split()
    return " ".join(word for word in words if word not in ("const", "__restrict__"))


def _format(generics: dict[str, str], parameter: str, arg: object) -> str:
    """Return the letters with which `struct` packs an argument."""
    declared = _type_of(parameter)
    dtype = C_TYPES.get(generics.get(declared, declared))
    if "*" in parameter:
        letters, fits = "P", isinstance(arg, DeviceArray | int | None)
    elif dtype is None:
        letters, fits = ("i" * len(arg), True) if isinstance(arg, tuple) else ("", False)
    else:
        is_real = dtype.kind == "f" and isinstance(arg, float | np.floating)
        letters = {"int64": "q", "uint64": "Q"}.get(dtype.name, dtype.char)
        fits = is_real or isinstance(arg, int | np.integer)
    if not fits:
        raise DeviceError(f"`{parameter}` cannot take a {type(arg).__name__}.")
    return letters
