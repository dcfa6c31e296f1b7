"""The specification as tests: each one names the requirements in docs/spec that it checks."""
