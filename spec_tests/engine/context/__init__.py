"""The tests of docs/spec/context.md."""
