"""The tests of docs/spec/model.md."""
