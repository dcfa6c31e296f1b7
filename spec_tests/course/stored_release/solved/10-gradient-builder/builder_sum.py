"""Add up a gradient's parts

Every operator that reads a value adds one part to that value's gradient, as the builder walks back
past it. The walk has just passed operator `index`. If that operator is a value's first reader, the
value now has all its parts.

For each such value with two or more parts, emit one Sum of them. From then on the sum is the
value's only part, and the gradient of its blob.

The sum needs a name. A new one is always safe. To save memory you may instead overwrite a part, if
that is not shared and you make it the Sum's first input.

    self.reads[index]           the values that the operator reads; one may be listed twice
    value.name                  a value's blob
    self.first_reader[value]    the position of the first operator that reads it
    self.parts[value]           the list of the names of its parts so far; you may replace it
    self.gradients[blob]        set this to the name of the blob's gradient
    self.names.new(blob)        a new name for a gradient of that blob
    self.shared                 the set of names that may not be overwritten
    self.emit(make_op("Sum", inputs, [total]), like=self.ops[index])    appends the operator

Check:  python -m exercises check builder-sum
Stuck:  python -m exercises hint builder-sum
"""

from minicaffe.arguments import make_op


class _Builder:  # Your methods go into the real class, which has the rest.

    def add_up(self, index: int) -> None:
        """Sum the parts of each input that no earlier operator reads, and so gets no more."""
        for value in dict.fromkeys(self.reads[index]):
            parts = self.parts[value]
            if self.first_reader[value] != index or len(parts) < 2:
                continue
            own = [part for part in parts if part not in self.shared]
            total = own[0] if own else self.names.new(value.name)
            if own:
                position = parts.index(total)
                parts[0], parts[position] = total, parts[0]  # Sum works in place on its first input
            self.emit(make_op("Sum", parts, [total]), like=self.ops[index])
            self.parts[value] = [total]
            self.gradients[value.name] = total
