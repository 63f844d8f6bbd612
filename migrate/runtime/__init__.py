"""Run-time support for programs that use the legacy format: prompts, replies and results."""
