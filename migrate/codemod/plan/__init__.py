"""Compute the edits and the exported values of a file, without writing anything."""
