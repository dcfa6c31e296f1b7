"""Refuse unsafe overwriting

Raise an OperatorError that mentions the blob if one of these rules is broken:

1. No blob is an output twice.
2. Wherever input i and output j are the same blob, (i, j) is in self.in_place or in self.updates.
3. For each (i, j) in self.updates, output j is the same blob as input i; mention the input. (An
   optional output may be left off the end, and then the rule does not apply.)

    definition.input, definition.output    lists of names; an input may be repeated
    self.in_place, self.updates            collections of pairs (input index, output index)
    self.name, quote(name)                 for the messages

Check:  python -m exercises check op-in-place
Stuck:  python -m exercises hint op-in-place
"""

from minicaffe.errors import OperatorError, quote
from minicaffe.proto.caffe2_pb2 import OperatorDef


class OpSchema:  # Your methods go into the real class, which has the rest.

    def check_in_place(self, definition: OperatorDef) -> None:
        """Refuse an output that overwrites an input, unless that pair is allowed or required."""
        inputs, outputs = list(definition.input), list(definition.output)
        for j, name in enumerate(outputs):
            if outputs.index(name) != j:
                raise OperatorError(f"{quote(name)} is given as an output twice.")
            for i in (i for i, other in enumerate(inputs) if other == name):
                if (i, j) not in self.in_place and (i, j) not in self.updates:
                    raise OperatorError(
                        f"{self.name} cannot work in place: output {j} would overwrite input {i}, "
                        f"{quote(name)}, while it is being read. Give the output its own name."
                    )
        for i, j in self.updates:
            if j < len(outputs) and inputs[i] != outputs[j]:
                raise OperatorError(
                    f"{self.name} updates {quote(inputs[i])} in place, so output {j} must be that "
                    f"blob too, not {quote(outputs[j])}."
                )
