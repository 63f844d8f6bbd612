"""Convert text to values according to a schema, and type names to schemas."""
