"""Construct and destroy elements

A tensor calls the first of these on memory that it has just been given, and the second on memory
that it is giving up. Numbers have no ctor or dtor, and there may be millions of them: then return
straight away, without a loop.

    items         a flat numpy array; items.size is its length, and items[i] = x stores any object
    self.ctor     None, or a function: self.ctor() makes one new element
    self.dtor     None, or a function: self.dtor(element) cleans up after one element

Check:  python -m exercises check typemeta-lifetimes
Stuck:  python -m exercises hint typemeta-lifetimes
"""

from minicaffe.typemeta import Array


class TypeMeta:  # Your methods go into the real class, which has the rest.

    def construct_items(self, items: Array) -> None:
        """Make fresh memory usable, by putting a new `ctor()` in each place if there is a ctor."""
        if self.ctor is not None:
            for index in range(items.size):
                items[index] = self.ctor()

    def destroy_items(self, items: Array) -> None:
        """Call `dtor`, if there is one, on each element of memory that is being given up."""
        if self.dtor is not None:
            for item in items:
                self.dtor(item)
