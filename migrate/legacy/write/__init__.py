"""Serialize the model in the legacy format, so that parsing the output reproduces it."""
