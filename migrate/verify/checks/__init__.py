"""Compare each part of a rewritten request with the recorded one."""
