"""Momentum

Work out these three, through self.math alone:

    velocity = momentum·old_velocity + rate·gradient
    step     = velocity,  or with nesterov  momentum·velocity + rate·gradient
    param    = old_param - step

Usually `step` is the very same buffer as `gradient`, `velocity` as `old_velocity`, and `param` as
`old_param`. But they may also be separate buffers that hold old numbers. Both must work.

    self.inputs()     [gradient, old_velocity, rate, old_param]; rate is a buffer of one element
    self.outputs()    [step, velocity, param]; param.size is n
    self.args.get_float("momentum"), self.args.get_bool("nesterov")
    self.math.scale, axpy, axpby, add, sub and copy    see the chapter's table

Check:  python -m exercises check solver-momentum
Stuck:  python -m exercises hint solver-momentum
"""

class MomentumSGDUpdate:  # Your methods go into the real class, which has the rest.
    """velocity = momentum·velocity + rate·gradient, and param -= step.

    The step is the new velocity. With `nesterov` it looks ahead: momentum·velocity + rate·gradient
    once more.
    """

    def run(self) -> None:
        gradient, old_velocity, rate, old_param = self.inputs()
        step, velocity, param = self.outputs()
        n, momentum = param.size, self.args.get_float("momentum")
        self.math.scale(n, rate, gradient, step)
        self.math.scale(n, momentum, old_velocity, velocity)
        self.math.add(n, velocity, step, velocity)
        if self.args.get_bool("nesterov"):
            self.math.axpy(n, momentum, velocity, step)
        else:
            self.math.copy(n, velocity, step)
        self.math.sub(n, old_param, step, param)
