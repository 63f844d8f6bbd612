"""Imports dominate start-up time, so a command must import only what its input requires."""

import sys

import pytest

from tests.support.builders import LEGACY_REQUEST, PROMPT, make_tool
from tests.support.command import run_cli, write_files

FILES = {"prompt.txt": PROMPT, "request.json": LEGACY_REQUEST, "tool.json": make_tool()}
LIST_IMPORTS_SCRIPT = """
import atexit, sys
import click  # Its own imports differ between versions of Python.
from migrate.__main__ import main
preloaded = set(sys.modules)
atexit.register(lambda: print("\\nImported:", *set(sys.modules) - preloaded))
main()
"""
SLOW_LIBRARIES = (
    "aiohttp anthropic jinja2 jsonschema jsonschema_rs lxml msgspec pathlib pathspec pygments rich "
    "ruamel subprocess yaml asyncio concurrent.futures multiprocessing tempfile tomllib"
)
OTHER_COMMAND_PACKAGES = "migrate.bridge migrate.compare migrate.verify migrate.runtime"


@pytest.mark.parametrize(
    ("arguments", "unused_packages"),
    [
        ("convert prompt.txt", "migrate.lint.baseline migrate.lint.output"),
        ("convert request.json", "migrate.lint.baseline migrate.lint.output"),
        ("check --allow-legacy prompt.txt", "migrate.codemod migrate.lint.baseline"),
        ("check tool.json", "migrate.codemod migrate.lint.baseline"),
    ],
)
def test_a_small_file_imports_no_slow_library_or_unused_package(
    tmp_path, arguments, unused_packages
):
    command = [sys.executable, "-c", LIST_IMPORTS_SCRIPT]
    result = run_cli(*arguments.split(), cwd=write_files(tmp_path, FILES), command=command)
    imported = set(result.stdout.partition("\nImported:")[2].split())
    forbidden = set(f"{SLOW_LIBRARIES} {OTHER_COMMAND_PACKAGES} {unused_packages}".split())
    assert (result.status, "migrate.cli" in imported, imported & forbidden) == (0, True, set())
