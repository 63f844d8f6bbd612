"""Read a legacy text, request or reply into the model."""
