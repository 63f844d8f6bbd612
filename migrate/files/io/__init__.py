"""Decode, serialize and atomically write files, and run work in a process pool."""
