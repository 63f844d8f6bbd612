"""Helpers that run `check` and parse its JSON output."""

from tests.support.command import run_cli_in_process


def run_check(directory, *arguments):
    return run_cli_in_process("check", *arguments, "--format", "json", cwd=directory)


def list_file_rules(outcome):
    return [(finding["path"], finding["rule"]) for finding in outcome.json]
