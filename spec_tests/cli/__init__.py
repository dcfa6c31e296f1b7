"""The `minicaffe` command."""
