"""Notes for the exceptions whose own messages do not lead a learner to the cause."""

import re

# Each pattern is looked for in the example that was tried, followed by the exception's message.
_NOTES = {
    r"UnboundLocalError": (
        "A function that assigns to a name makes a local variable of that name. If you meant the "
        "variable of the module, the function needs a `global` statement."
    ),
    r"'function' object|object of type 'function'": (
        "Is an attribute of a net misspelt, such as `ops` for `op`? `__getattr__` is called for "
        "every name that the net lacks. Have it raise AttributeError if the name is not a "
        "registered type, and Python will show you the misspelt name."
    ),
    r"\.backward\(\).*RecursionError": (
        "Python allows about 1,000 nested calls, and a graph may be deeper than that. Walk it with "
        "a loop, and a list of the tensors that are still to be visited."
    ),
    r"unsupported operand type|bad operand type": (
        "Python turns each sign into a method, such as `a * b` into `a.__mul__(b)`, and `2 * a` "
        "into `a.__rmul__(2)`. Is one of those missing? Stage 18 has a table of them."
    ),
    r"unhashable type: 'list'": "A list cannot be in a set or be a dict's key, but a tuple can.",
    r"ReduceSum.*'list' object cannot be interpreted": "numpy wants several axes as a tuple.",
    r"RecursionError": (
        "If this is in `__getattr__`, it uses an attribute that `__init__` did not set, and "
        "Python calls `__getattr__` again to find that."
    ),
    r"Adam\(.*ZeroDivisionError": "The step number t is steps + 1, so it is 1 the first time.",
    r"Gradient(ForOp|Operators).*(KeyError|TypeError).*'(kernel|stride|pad|scale)'": (
        "A gradient operator has only the arguments that its maker gives it. Does the maker pass "
        "on those of the forward operator?"
    ),
    r"ValueError: (matmul|shapes .* not aligned)": (
        "In `a @ b`, each row of a must be as long as each column of b, and numpy's message has "
        "both lengths. Print the two shapes. Is a transpose missing, or does a weight have the "
        "wrong shape for its input?"
    ),
}


def about(error: BaseException, example: str) -> str:
    """Return a note on an exception: a known cause, or else what the test had to say, if any."""
    text = f"{example}\n{type(error).__name__}: {error}"
    known = (note for pattern, note in _NOTES.items() if re.search(pattern, text, re.DOTALL))
    return next(known, getattr(error, "advice", ""))
