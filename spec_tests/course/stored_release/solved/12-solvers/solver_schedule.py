"""Lower the rate as training goes on

These are the seven `lr_policy` values of a Caffe solver. With i for `step`:

    "fixed"        1
    "step"         gamma ** (i // stepsize)
    "multistep"    gamma ** (how many of the stepvalues are i or less)
    "exp"          gamma ** i
    "inv"          (1 + gamma·i) ** -power
    "poly"         (1 - i / max_iter) ** power, and 0 once i is past max_iter
    "sigmoid"      1 / (1 + exp(-gamma·(i - stepsize)))

For any other, raise an OperatorError that mentions it. (quote, suggest and the tuple POLICIES can
make that message a good one.) Reading an argument that was not given is an error, so read only
those that the policy uses.

    args.get_str("policy")
    args.get_float("gamma"), args.get_float("power")
    args.get_int("stepsize"), args.get_int("max_iter"), args.get_ints("stepvalues")
    _positive(args, name)    like get_int, but refuses a value below 1: good for a divisor

Check:  python -m exercises check solver-schedule
Stuck:  python -m exercises hint solver-schedule
"""

import math
from minicaffe.errors import OperatorError, quote, suggest
from minicaffe.op import Arguments
from minicaffe.operators.schedule import POLICIES, _positive


def rate_factor(args: Arguments, step: int) -> float:
    """Return what a policy multiplies the base rate by, after `step` steps."""
    number = args.get_float
    match policy := args.get_str("policy"):
        case "fixed":
            return 1
        case "step":
            return math.pow(number("gamma"), step // _positive(args, "stepsize"))
        case "multistep":
            passed = sum(step >= value for value in args.get_ints("stepvalues"))
            return math.pow(number("gamma"), passed)
        case "exp":
            return math.pow(number("gamma"), step)
        case "inv":
            return math.pow(1 + number("gamma") * step, -number("power"))
        case "poly":
            return math.pow(max(1 - step / _positive(args, "max_iter"), 0), number("power"))
        case "sigmoid":
            return (1 + math.tanh(number("gamma") * (step - args.get_int("stepsize")) / 2)) / 2
    known = suggest(policy, POLICIES) or f" There are: {', '.join(POLICIES)}."
    raise OperatorError(f"There is no policy {quote(policy)}.{known}")
