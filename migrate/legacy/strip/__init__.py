"""Plan the edits that remove the legacy format from a prompt."""
