"""Hand out names that are free

op.input_grad gets its names here. Return blob + suffix if that is not taken. Otherwise return the
first free one of

    _{blob}{suffix}_autosplit_0,  _{blob}{suffix}_autosplit_1,  ...

Whatever you return is taken from then on.

    self.taken      a set of names
    self._splits    a Counter, 0 for any blob at first, if you want to remember how far you got

Check:  python -m exercises check builder-names
Stuck:  python -m exercises hint builder-names
"""

class _Names:  # Your methods go into the real class, which has the rest.
    """Hands out names for gradients: "x_grad" if that is free, else "_x_grad_autosplit_0"..."""

    def new(self, blob: str, suffix: str = "_grad") -> str:
        name = blob + suffix
        while name in self.taken:
            name = f"_{blob}{suffix}_autosplit_{self._splits[blob]}"
            self._splits[blob] += 1
        self.taken.add(name)
        return name
