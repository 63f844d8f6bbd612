"""Checks of source code and notebooks."""

from migrate.lint.rules.code.changes import find_code_changes, is_result_builder, read_inactive

__all__ = ["find_code_changes", "is_result_builder", "read_inactive"]
