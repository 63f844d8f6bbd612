"""Decide what `convert` may edit or export."""
