"""Parse the elements that all blocks consist of: their end, children and content."""
