"""The rules of all commands, with one module for each topic."""
