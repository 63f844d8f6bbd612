"""Read a recording, made in any mode, as the steps of a native program."""
