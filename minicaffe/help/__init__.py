"""What `help()`, editors and notebooks are told about the operators. None of it computes."""
