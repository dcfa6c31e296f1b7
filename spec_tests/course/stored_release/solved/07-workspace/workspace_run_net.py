"""Run it again and again

GetNet's error must mention the name that was asked for, and every name that there is. RunNet gives
the same error for a missing net, and otherwise returns True.

    self.nets      a dict from name to created net, which has .Run()
    quote(name)    puts a name in quotes for a message

Check:  python -m exercises check workspace-run-net
Stuck:  python -m exercises hint workspace-run-net
"""

from minicaffe.errors import NetError, quote
from minicaffe.net import NetBase


class Workspace:  # Your methods go into the real class, which has the rest.

    def GetNet(self, name: str) -> NetBase:
        """Return a net that `CreateNet` made, or raise a `NetError` that lists those it has."""
        if name not in self.nets:
            known = ", ".join(map(quote, self.nets)) or "none"
            raise NetError(
                f"Can't find net {quote(name)}. Call CreateNet first, or use RunNetOnce. "
                f"Created nets: {known}."
            )
        return self.nets[name]

    def RunNet(self, name: str, num_iter: int = 1) -> bool:
        """Run a net that `CreateNet` made, `num_iter` times."""
        net = self.GetNet(name)
        for _ in range(num_iter):
            net.Run()
        return True
