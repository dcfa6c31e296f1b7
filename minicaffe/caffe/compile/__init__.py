"""From messages to operators. Each step is a function that changes nothing that it is given.

`translate` makes a `Plan` of a net, by calling each layer's function with a `LayerBuilder`. From a
plan, `in_place` makes one that uses fewer blobs, `backward` makes a backward pass, and `updates`
makes a solver's step. `sketch` translates a net whose data is absent, for `show` and `draw`.
"""
