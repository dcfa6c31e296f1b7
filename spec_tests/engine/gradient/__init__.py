"""The tests of docs/spec/gradient.md."""
