"""Checks of a Python program's API calls, whether or not the file has a legacy tag."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from migrate.conversion import ReadOptions
from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import Document, make_character_range
from migrate.files.formats import detect_file_kind
from migrate.files.io.sidecar_paths import find_tools_file
from migrate.files.loader import load_document, open_input_file
from migrate.files.model_calls import ModelCall, Reference
from migrate.files.named_prompts import evaluate_constant
from migrate.findings import InputError, quote
from migrate.findings.catalog import code_rules, migration_rules
from migrate.lint.rules.code.signs import Change, check_retired_model, create_completions_change
from migrate.native.forms import is_claude
from migrate.native.settings import SAMPLING_KEYS

_REQUEST_TASK = code_rules.REQUEST_TO_CHANGE
_MAX_SEARCH_DEPTH = 4
_PROMPT_USE_KINDS = ("definition", "template", "instructions")


def find_call_changes(document: Document, path: str) -> Iterator[Change]:
    """Yield the changes that the calls in `document` need, resolving imports from `path`."""
    describe_tools = cache(partial(_describe_tools_source, Path(path)))
    resolve_constant = cache(partial(_resolve_constant, Path(path)))
    for call in document.calls:
        if path and (model := call.model_import):
            name = resolve_constant(model._replace(offset=0))
            if name and not is_claude(name):
                continue
            yield from check_retired_model(name or "", make_character_range(model.offset))
        yield from _find_outdated_settings(call)
        for source in call.prompt_sources if path and not call.may_have_tools else ():
            if reason := describe_tools(source._replace(offset=0)):
                cause = f"this call has no tools=, and its prompt comes from {reason}"
                remedy = "Pass the prompt's tools as tools=."
                problem = code_rules.MISSING_TOOLS.create_problem(
                    make_character_range(source.offset), cause, remedy
                )
                yield Change.from_problem(_REQUEST_TASK, "no tools=", problem)
                break


def _find_outdated_settings(call: ModelCall) -> Iterator[Change]:
    if call.model:
        yield from check_retired_model(call.model, make_character_range(call.model_offset))
    if "max_tokens_to_sample" in call.keys:
        yield create_completions_change(make_character_range(call.keys["max_tokens_to_sample"]))
    for key in filter(call.keys.__contains__, SAMPLING_KEYS):
        cause, span = f"today's API refuses {key}", make_character_range(call.keys[key])
        problem = migration_rules.SAMPLING_SETTING.create_problem(span, cause, "Remove it.")
        yield Change.from_problem(_REQUEST_TASK, "a sampling setting", problem)
    if call.prefill is not None:
        cause = "the request ends with a prefilled assistant turn, which current models refuse"
        remedy = "End on a user turn, and ask there for what the prefill began."
        problem = migration_rules.PREFILL.create_problem(
            make_character_range(call.prefill), cause, remedy
        )
        yield Change.from_problem(_REQUEST_TASK, "a prefill", problem)


def _resolve_constant(program: Path, source: Reference) -> str | None:
    try:
        if source.name and (path := _resolve_file(program, source)):
            with open_input_file(str(path), "utf-8") as file:
                return str(evaluate_constant("python", file.text, source.name).source)
    except OSError, ValueError, InputError:
        pass  # The constant cannot be resolved statically.
    return None


def _describe_tools_source(program: Path, source: Reference) -> str | None:
    """Describe the file that `source` refers to if it has tools, or return `None`."""
    try:
        if (file := _resolve_file(program, source)) is None:
            return None
        if _has_legacy_tools(file, source.name):
            return f"{quote(file.name)}, which has legacy tools"
        if source.name is None and (tools := find_tools_file(str(file))):
            return f"{quote(file.name)}, whose tools are in {quote(Path(tools).name)}"
    except OSError, ValueError, InputError:
        pass  # The error is reported when that file is checked.
    return None


def _resolve_file(program: Path, source: Reference) -> Path | None:
    return next(filter(Path.is_file, _iter_candidate_paths(program, source)), None)


def _iter_candidate_paths(program: Path, source: Reference) -> Iterator[Path]:
    """Yield the possible paths of `source` in the directory of `program` and its parents."""
    directories = _list_parent_directories(program)
    if source.name is None:
        if detect_file_kind(source.origin) and not Path(source.origin).is_absolute():
            yield from (directory / source.origin for directory in directories)
        return
    module = source.origin.lstrip(".")
    if levels := len(source.origin) - len(module):
        directories = directories[levels - 1 : levels]
    for directory in directories:
        package = directory.joinpath(*module.split("."))
        yield from (package.with_name(f"{package.name}.py"), package / "__init__.py")


def _list_parent_directories(program: Path) -> list[Path]:
    directories = []
    for directory in program.absolute().parents[:_MAX_SEARCH_DEPTH]:
        directories.append(directory)
        if (directory / ".git").exists():
            break
    return directories


def _has_legacy_tools(path: Path, name: str | None) -> bool:
    with open_input_file(str(path), "utf-8") as file:
        if not LEGACY.matches_text(file.text):
            return False
        loaded = load_document(file.kind, file.text, ReadOptions(), named=False, path=str(path))
    uses = (use for _, read_result in loaded.excerpts for use in read_result.occurrences)
    has_tools = any(use.kind in _PROMPT_USE_KINDS for use in uses)
    return has_tools and not _is_plain_constant(file.text, name)


def _is_plain_constant(module: str, name: str | None) -> bool:
    """Return whether the constant `name` in `module` is a string without legacy markup."""
    try:
        return name is not None and not LEGACY.matches_text(
            evaluate_constant("python", module, name).source
        )
    except InputError:
        return False
