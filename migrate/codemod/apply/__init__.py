"""Write verified results to disk, or print them as a diff."""
