"""Format-independent utilities for JSON values and JSON Schema."""
