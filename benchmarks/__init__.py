"""Measures speed and memory. `python -m benchmarks --help` says how to run it."""
