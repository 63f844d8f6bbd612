"""File discovery, parsing into positioned prompts and requests, and atomic writing."""
