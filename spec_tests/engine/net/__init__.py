"""The tests of docs/spec/net.md."""
