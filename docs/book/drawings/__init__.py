"""The book's pictures. Each function returns SVG text, DOT text or a matplotlib figure."""
