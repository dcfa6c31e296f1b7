"""The tests of docs/spec/operator.md."""
