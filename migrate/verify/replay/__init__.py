"""Match a rewritten program's requests to recorded steps, and build their replies."""
