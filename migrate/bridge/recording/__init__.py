"""Write, read and replay recordings."""
