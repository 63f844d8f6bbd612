"""Run legacy-format programs on the current API, and record and replay their requests."""
