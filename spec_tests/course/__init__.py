"""The course: its machinery, and in chapters/ the tests that check each exercise."""
