"""Bytes and files: checkpoints, weights, databases and pictures, and writing any of them safely."""
