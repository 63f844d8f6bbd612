"""Translate a native reply, complete or streamed, into the reply that the program expects."""
