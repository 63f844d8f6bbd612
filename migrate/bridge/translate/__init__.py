"""Translate legacy requests to current ones, and the replies back. No I/O."""
