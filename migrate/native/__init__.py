"""Convert between the Messages API's JSON and the conversation model. No I/O."""
