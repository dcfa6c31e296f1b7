"""The tests of docs/spec/numerics.md."""
