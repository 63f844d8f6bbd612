"""Parse tool definitions, in XML or JSON, into tools with a JSON Schema."""
