"""What the site is made with: quoting source, running programs, and writing the reference.

docs/how-to/write-a-page.md shows how a page asks for each of these.
"""
