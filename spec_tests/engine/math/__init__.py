"""The tests of docs/spec/math.md."""
