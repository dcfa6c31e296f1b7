"""The geometry of a window

Axis 0 is down and axis 1 is across. A kernel of 3 with dilation 2 touches X.X.X, so it spans 5.

A window that spans 5 can move 23 pixels along an image of 28: that is its room. (It then takes
room // stride + 1 positions, which is not your concern here.) If it does not fit, the room is
negative.

    self.kernel, self.dilation    pairs, indexed by axis
    self.pads                     (top, left, bottom, right)

Check:  python -m exercises check conv-window
Stuck:  python -m exercises hint conv-window
"""

class Window:  # Your methods go into the real class, which has the rest.

    def span(self, axis: int) -> int:
        """How many pixels the kernel reaches over, counting the gaps that dilation leaves."""
        return self.dilation[axis] * (self.kernel[axis] - 1) + 1

    def room(self, axis: int, size: int) -> int:
        """How far the kernel can move along an axis of `size` pixels, once that is padded."""
        return self.pads[axis] + size + self.pads[axis + 2] - self.span(axis)
