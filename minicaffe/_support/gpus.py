"""What nets and workspaces do for a GPU. Until `minicaffe.cuda` has opened one, that is nothing."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])

OPEN_GPUS: list[Any] = []  # each `minicaffe.cuda.device.Device` adds itself


def switching_once(run: Method) -> Method:
    """Wrap a method that runs `self.operators`, so that it switches to their GPU only once."""

    @functools.wraps(run)
    def wrapper(self: Any, *args: object) -> Any:
        for operator in self.operators if OPEN_GPUS else ():
            if (gpu := getattr(operator.context, "gpu", None)) in OPEN_GPUS:
                return cast(Any, gpu).call(run, self, *args)
        return run(self, *args)

    return cast(Method, wrapper)


def release_gpu_memory() -> None:
    """Have each GPU give its unused memory back to the driver."""
    for gpu in OPEN_GPUS:
        gpu.release_memory()
