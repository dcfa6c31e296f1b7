"""The last five stages of `check modern`: a second device, kernels for it, and several machines.

The tests have the form of those in spec_tests/part_one. A fixture is a module of the build folder,
by its name, and `fw` is mycaffe. Under pytest the folder is the solved one.
"""
