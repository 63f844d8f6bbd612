"""Parse legacy text into nodes. The `read` package interprets them."""
