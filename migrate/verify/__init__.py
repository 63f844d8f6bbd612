"""Verify a rewritten program against a recording of the legacy one."""
