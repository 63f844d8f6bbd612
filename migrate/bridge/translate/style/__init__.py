"""Detect the syntax in which a program parses calls and values, and write them in it."""
