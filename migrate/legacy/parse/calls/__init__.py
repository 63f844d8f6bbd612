"""Parse `<function_calls>` blocks, their calls and their arguments."""
