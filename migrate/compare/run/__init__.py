"""Execution of a suite's cases against a model, within a budget, storing each response."""
