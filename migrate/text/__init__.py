"""Text utilities: edits, source maps, regular expressions, terminal escaping and caching."""
