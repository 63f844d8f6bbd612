"""The options with which `convert` and `check` find and read files."""

import codecs
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

from migrate.cli.config import Config, SetupError, find_config
from migrate.cli.terminal import print_findings
from migrate.conversion import collect_definitions
from migrate.files.discovery.ignore_rules import IgnoreRule, compile_ignore_rules
from migrate.files.file_findings import FileFinding, create_file_findings
from migrate.files.loader import iter_document_texts, load_document, open_input_file
from migrate.findings import Command, InputError, filter_errors
from migrate.legacy.read.cache import ReadCache
from migrate.legacy.read.options import ReadAs, ReadOptions
from migrate.model import Tool


def _validate_encoding(context: click.Context, option: click.Parameter, name: str) -> str:
    try:
        b"\xff".decode(name, "replace")
    except LookupError, UnicodeError:
        raise click.BadParameter(f"{name!r} is not an encoding. Try cp1252 or shift_jis.") from None
    # These two codecs emit a byte-order mark, but a file's mark is stored apart from its codec.
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le"}.get(codecs.lookup(name).name, name)


def add_input_options[Callback: Callable[..., Any]](command: Callback) -> Callback:
    for option in (
        click.option(
            "--jobs",
            "-j",
            type=click.IntRange(1),
            help="Processes to use.  [default: several, where that pays]",
            metavar="N",
        ),
        click.option(
            "--encoding",
            default="utf-8",
            callback=_validate_encoding,
            metavar="NAME",
            help="For files with no byte-order mark.  [default: utf-8]",
        ),
        click.option(
            "--exclude",
            multiple=True,
            metavar="PATTERN",
            help="Leave these out of folders, as in .gitignore.",
        ),
        click.option("--escaped", is_flag=True, help="The legacy text is XML-escaped."),
        click.option(
            "--as",
            "read_as",
            type=click.Choice(["prompt", "transcript"]),
            help="How to read a text that has no turn markers.",
        ),
        click.option(
            "--tools",
            type=click.Path(),
            metavar="FILE",
            help="Definitions that live in another file.",
        ),
    ):
        command = option(command)
    return command


class Inputs(NamedTuple):
    """The input paths, the values of `add_input_options`, and the project's settings."""

    paths: Sequence[str]
    tools: str | None
    read_as: ReadAs | None
    escaped: bool
    exclude: Sequence[str]
    encoding: str
    jobs: int | None
    config: Config

    def build_read_options(self) -> ReadOptions:
        options = ReadOptions(read_as=self.read_as, escaped=self.escaped)
        supplied = _load_tools(self.tools, self.encoding, options) if self.tools else []
        decisions = self.config.load_decisions()
        return options._replace(
            supplied_tools=tuple(supplied), decisions=decisions, cache=ReadCache()
        )

    def build_exclude_rules(self) -> list[IgnoreRule]:
        rules = compile_ignore_rules(self.config.directory, self.config.values.get("exclude", []))
        for directory in dict.fromkeys([os.curdir, *filter(os.path.isdir, self.paths)]):
            rules += compile_ignore_rules(directory, self.exclude)
        return rules


def parse_options[T: NamedTuple](context: click.Context, options_type: type[T]) -> tuple[T, Inputs]:
    """Return the parameters of `context` as `options_type` and `Inputs`, with defaults applied."""
    config = find_config(context.params["paths"])
    values = context.params | config.resolve_defaults(context) | {"config": config}
    options = options_type._make(values[name] for name in options_type._fields)
    return options, Inputs._make(values[name] for name in Inputs._fields)


def _load_tools(path: str, encoding: str, options: ReadOptions) -> list[Tool]:
    """Return the legacy or native definitions in the file at `path`, or raise `SetupError`."""
    tools: list[Tool] = []
    errors: list[FileFinding] = []
    options = options._replace(read_as="prompt")
    line, text = 1, ""
    try:
        with open_input_file(path, encoding, by_content=True) as file:
            for line, text in iter_document_texts(file):
                loaded = load_document(file.kind, text, options, named=True, path=path)
                for excerpt, result in loaded.excerpts:
                    problems = excerpt.locate_problems(filter_errors(result.problems))
                    errors += create_file_findings(path, text, problems, Command.CONVERT, line)
                    tools += collect_definitions(result)
    except OSError as error:
        raise SetupError(f"--tools {path} can't be opened: {error.strerror}.") from None
    except InputError as error:
        errors += create_file_findings(path, text, error.problems, Command.CONVERT, line)
    print_findings(errors, err=True)
    if errors or not tools:
        raise SetupError(f"--tools {path} has no valid definitions. Name a file that has them.")
    return tools
