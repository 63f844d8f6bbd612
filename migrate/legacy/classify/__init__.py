"""Classify parsed text: format or data, live definitions, turn markers and sentences."""
