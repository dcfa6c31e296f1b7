"""Run the operators in order

This is the loop at the heart of the framework. Return True. If an operator raises, let it through.

    self.operators    the created operators, in order; each has .Run()

Check:  python -m exercises check net-simple
Stuck:  python -m exercises hint net-simple
"""

class SimpleNet:  # Your methods go into the real class, which has the rest.
    """Runs the operators one after another, in the order in which they are listed."""

    def Run(self) -> bool:
        for operator in self.operators:
            operator.Run()
        return True
