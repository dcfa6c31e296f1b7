"""The programs of the book's last chapter. spec_tests/part_one checks the model's arithmetic."""
