"""Create a net and keep it

Return the created net, without running it. Raise a NetError for a net with no name, always; and for
a name that is taken, unless `overwrite` is set. The second error must mention the name.

Creating a net makes its output blobs, so refuse before you create.

    net_definition(net)              returns the NetDef; its .name is "" if it has none
    create_net(definition, store)    returns the created net
    self.nets                        a dict from name to created net
    quote(name)                      puts a name in quotes for a message

Check:  python -m exercises check workspace-create-net
Stuck:  python -m exercises hint workspace-create-net
"""

from minicaffe.errors import NetError, quote
from minicaffe.names import NetLike, net_definition
from minicaffe.net import NetBase, create_net


class Workspace:  # Your methods go into the real class, which has the rest.

    def CreateNet(self, net: NetLike, overwrite: bool = False) -> NetBase:
        """Create a net's operators, and keep the net under its name.

        A net with no name is a `NetError`. So is a name that is taken, unless `overwrite` is set.
        """
        definition = net_definition(net)
        if not definition.name:
            raise NetError("A net needs a name to be kept under. Set one, or use RunNetOnce.")
        if definition.name in self.nets and not overwrite:
            raise NetError(
                f"A net named {quote(definition.name)} already exists. "
                "Pass overwrite=True to replace it."
            )
        self.nets[definition.name] = create_net(definition, self)
        return self.nets[definition.name]
