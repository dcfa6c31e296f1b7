"""What goes on around each run of an operator: observers, and the operator's name on an error."""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from contextvars import copy_context
from typing import Any, TypeVar

from minicaffe._support.diagnostics import heading
from minicaffe.blob import Blob
from minicaffe.context import HOST, Context
from minicaffe.errors import OperatorError, prefixed
from minicaffe.schema import OpSchema, port_at

OperatorT = TypeVar("OperatorT")

# `minicaffe.observers` adds to this. Each is given an operator, and its result encloses that run.
OBSERVERS: list[Callable[[Any], AbstractContextManager[object]]] = []


def reported(run: Callable[[OperatorT], bool]) -> Callable[[OperatorT], bool]:
    """Wrap `OperatorBase.Run`, so that observers see each run and errors name the operator."""

    @functools.wraps(run)
    def wrapper(self: Any) -> bool:
        try:
            # numpy keeps its error settings in a context variable. The run changes only a copy,
            # so even Ctrl-C at the worst moment cannot leave the user's settings changed.
            if not OBSERVERS:
                return copy_context().run(run, self)
            with ExitStack() as watching:
                for observer in list(OBSERVERS):
                    watching.enter_context(observer(self))
                copy_context().run(run, self)
            return True
        except Exception as error:
            raise prefixed(error, heading(self.definition, self._place), OperatorError) from error

    return wrapper


def dims_inputs(schema: OpSchema, blobs: Sequence[Blob]) -> list[Blob]:
    """Return those of an operator's inputs whose values decide an output's shape."""
    return [blob for i, blob in enumerate(blobs) if port_at(schema.inputs, i).kind == "dims"]


def output_contexts(schema: OpSchema, count: int, context: Context[Any]) -> list[Context[Any]]:
    """Return where each output lives: on the operator's device, or always on the host."""
    return [HOST if port_at(schema.outputs, i).on_host else context for i in range(count)]
