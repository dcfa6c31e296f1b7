"""The programs of the book's last chapter. spec_tests/core checks the model's arithmetic."""
