"""Format findings for other programs."""
