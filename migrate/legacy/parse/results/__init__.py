"""Parse `<function_results>` blocks."""
