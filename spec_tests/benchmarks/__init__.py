"""Benchmarks: commands that time things. pytest does not collect them."""
