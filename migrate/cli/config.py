"""Defaults from `[tool.tool-migrate]` in pyproject.toml, or from tool-migrate.toml."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
lazy import tomllib

import click
from click.core import ParameterSource

from migrate.files.discovery.ignore_rules import iter_ancestors
from migrate.files.discovery.input_file import REVIEW_FILE_NAME
from migrate.files.review_file import ReviewFileError, read_review_file
from migrate.findings import format_suggestion
from migrate.legacy.review_decisions import NO_DECISIONS, ReviewDecisions
from migrate.text.patterns import compile_lazily
from migrate.text.terminal_escape import escape_line

# Each key but the last is an option of `convert` or `check`.
KEYS: dict[str, type] = {
    **dict.fromkeys(("encoding", "tools", "to", "as", "format", "baseline"), str),
    **dict.fromkeys(("escaped", "allow-loss", "allow-dirty", "allow-legacy", "strict"), bool),
    **dict.fromkeys(("exclude", "select", "ignore"), list),
    "jobs": int,
    "per-file-ignores": dict,
}
# A prefilter that avoids importing tomllib for a pyproject.toml without this section.
_SECTION = compile_lazily(
    r"""tool\s*\.\s*["']?tool-migrate|tool-migrate["']?\s*(?:\.\s*\w|=\s*\{)"""
)
_PATH_KEYS = ("tools", "baseline")
_TYPE_NAMES = {str: "a string", bool: "true or false", int: "a number", list: "a list of strings"}


class SetupError(click.ClickException):
    """An invalid configuration or prerequisite, which stops a command before it starts."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__("\n".join(map(escape_line, message.split("\n"))))


class Config(NamedTuple):
    """A project's settings, and the path of their file."""

    path: str = "tool-migrate.toml"
    values: dict[str, Any] = {}  # noqa: RUF012 - never changed

    @property
    def directory(self) -> str:
        return os.path.dirname(self.path)

    @property
    def review_path(self) -> str:
        """The path of the review file, which may not exist, relative to the working directory."""
        path = os.path.join(self.directory, REVIEW_FILE_NAME)
        with suppress(ValueError):  # On Windows, it may be on another drive.
            return os.path.relpath(path)
        return path

    def load_decisions(self) -> ReviewDecisions:
        """Return the decisions in the review file, if it exists. Raise `SetupError`."""
        try:
            path = self.review_path
            return read_review_file(path) if os.path.lexists(path) else NO_DECISIONS
        except ReviewFileError as error:
            raise SetupError(str(error)) from None

    def resolve_defaults(self, context: click.Context) -> dict[str, Any]:
        """Return the configured values of the options unset in `context`, by parameter name."""
        defaults = {}
        for option in context.command.params:
            key, name = option.opts[0].lstrip("-"), option.name or ""
            is_unset = context.get_parameter_source(name) is ParameterSource.DEFAULT
            # `exclude` patterns are relative to this file, and extend those of the command line.
            if key in self.values and key != "exclude" and is_unset:
                value = self.values[key]
                if key in _PATH_KEYS:
                    value = os.path.join(self.directory, value.removeprefix("./"))
                try:
                    defaults[name] = option.process_value(context, value)
                except click.BadParameter as error:
                    raise SetupError(f"{self.path}: {key}: {error.message}") from None
        return defaults


def find_config(paths: Sequence[str]) -> Config:
    """Return the nearest settings at or above `paths[0]`, or else the working directory."""
    starts = (os.path.realpath(paths[0]), os.getcwd())
    directories = (path for start in starts for path in (start, *iter_ancestors(start)))
    for directory in dict.fromkeys(directories):
        for name in ("tool-migrate.toml", "pyproject.toml"):
            path = os.path.join(directory, name)
            if (values := _read_settings(path)) is not None:
                return Config(path, _validate_settings(path, values))
    return Config()


def load_review_decisions(path: str = os.curdir) -> ReviewDecisions:
    """Return the review decisions of the project that contains `path`. Raise `SetupError`."""
    return find_config([path]).load_decisions()


def _read_settings(path: str) -> dict[str, Any] | None:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
    except OSError:
        return None
    except UnicodeError:
        raise SetupError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    is_dedicated_file = os.path.basename(path) != "pyproject.toml"
    if not is_dedicated_file and not _SECTION.search(text):
        return None
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}") from None
    section: dict[str, Any] | None = data.get("tool", {}).get(
        "tool-migrate", data if is_dedicated_file else None
    )
    return section


def _validate_settings(path: str, values: Any) -> dict[str, Any]:
    if not isinstance(values, dict):
        raise SetupError(f"{path}: tool.tool-migrate must be a table of settings.")
    for key, value in values.items():
        if key not in KEYS:
            suggestion = format_suggestion(key, KEYS, f"The settings are: {', '.join(KEYS)}.")
            raise SetupError(f"{path}: there is no setting {key!r}. {suggestion}")
        if type(value) is not KEYS[key] or not _has_only_strings(value):
            expected = _TYPE_NAMES.get(KEYS[key], "a table of lists of rules")
            raise SetupError(f"{path}: {key} must be {expected}, not {value!r}.")
    return values


def _has_only_strings(value: Any) -> bool:
    """Return whether `value` is a scalar, a list of strings, or a table of such lists."""
    if isinstance(value, dict):
        return all(isinstance(item, list) and _has_only_strings(item) for item in value.values())
    return not isinstance(value, list) or all(isinstance(item, str) for item in value)
