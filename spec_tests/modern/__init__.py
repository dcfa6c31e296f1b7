"""The tests of the course's modern part: eager tensors, and a compiler.

They have the form of spec_tests/part_one, and use only the names that a stage's text states. The
fixtures `fw`, `mytorch` and `compiler` are the learner's three files. Under pytest they are the
solved ones, and then also the PEER that a module names: PyTorch, or minicaffe.passes. A test that
is marked `ours` has no counterpart in the peer.
"""
