"""Prints, writes or diffs a stream of converted JSON lines."""

from collections.abc import Callable, Iterator
from itertools import chain, groupby
from tempfile import SpooledTemporaryFile

from migrate.codemod.apply import diff
from migrate.codemod.apply.destination import Destination
from migrate.codemod.collector import FindingCollector
from migrate.codemod.line_stream import LineStream
from migrate.codemod.options import MigrationOptions
from migrate.codemod.outcome import FileOutcome
from migrate.codemod.plan.tool_files import merge_tool_lists
from migrate.codemod.single_file import EMPTY_INPUT_PROBLEM
from migrate.files.io.encoding import Encoding, iter_edited_bytes
from migrate.findings import InputError
from migrate.json_values.values import format_json
from migrate.text.edits import apply_edits

_DIFF_BUFFER_SIZE = 2**20


def apply_stream(
    stream: LineStream,
    target: str,
    encoding: Encoding,
    destination: Destination,
    emit: Callable[[str], None],
    *,
    is_shared: bool,
) -> None:
    """Print or diff `stream`, or write it in place or to `target`, as the mode requires."""
    options, outcome = destination.options, destination.outcome
    if options.mode == "write":
        _write_in_place(stream, encoding, destination, is_shared=is_shared)
    elif options.mode == "diff":
        _emit_diff(stream, encoding, destination, emit, is_shared=is_shared)
    elif options.mode == "out":
        destination.write_new_file(
            target, _iter_output(stream, destination), lambda: stream.changed_count > 0
        )
        outcome.is_converted = bool(outcome.written_paths)
    else:
        for text in _iter_output(stream, destination):
            emit(text)
        outcome.is_converted = stream.changed_count > 0
        if not stream.record_count:
            raise InputError([EMPTY_INPUT_PROBLEM])


def _iter_output(stream: LineStream, destination: Destination) -> Iterator[str]:
    for lines in stream:
        # ASCII is encoded many times faster, so it is not joined to other text.
        for _, texts in groupby([line.text for line in lines], str.isascii):
            yield "".join(texts)
    if destination.options.only_tools and stream.record_count:
        yield _format_tools(stream, destination.options, destination.outcome)


def _emit_diff(
    stream: LineStream,
    encoding: Encoding,
    destination: Destination,
    emit: Callable[[str], None],
    *,
    is_shared: bool,
) -> None:
    def iter_line_pairs() -> Iterator[tuple[str, str | None]]:
        bom = "\ufeff" if encoding.bom else ""
        for text, edits in chain.from_iterable(stream):
            yield bom + text, bom + apply_edits(text, edits) if edits else None
            bom = ""

    # Only the last line settles whether the file has too many sets of tools to be edited.
    with SpooledTemporaryFile(
        _DIFF_BUFFER_SIZE, "w+", encoding="utf-8", newline="", errors="surrogatepass"
    ) as hunks:
        for text in diff.iter_line_hunks(iter_line_pairs()):
            hunks.write(text)
        if _prepare_edit(stream, destination, is_shared=is_shared):
            emit(diff.format_header(destination.outcome.path))
            hunks.seek(0)
            while text := hunks.read(_DIFF_BUFFER_SIZE):
                emit(text)
            destination.record_edit()


def _write_in_place(
    stream: LineStream, encoding: Encoding, destination: Destination, *, is_shared: bool
) -> None:
    with destination.create_draft() as draft, open(destination.path, "rb") as file:
        draft.write(iter_edited_bytes(file, encoding, chain.from_iterable(stream)))
        if _prepare_edit(stream, destination, is_shared=is_shared):
            draft.replace()
            destination.record_edit()


def _prepare_edit(stream: LineStream, destination: Destination, *, is_shared: bool) -> bool:
    """Create the tools files of the exhausted `stream`, and return whether to edit the source."""
    if problem := stream.tools.find_limit_problem():
        destination.outcome.add_manual_task(problem)
        return False
    if stream.changed_count:
        destination.require_editable()
    collector = FindingCollector()
    tool_sets = stream.tools.name_sets(destination.options, collector)
    destination.outcome.add_collected(collector, "", destination.options.command)
    destination.create_tools_files(tool_sets, is_shared=is_shared)
    return stream.changed_count > 0


def _format_tools(stream: LineStream, options: MigrationOptions, outcome: FileOutcome) -> str:
    collector = FindingCollector()
    tools = merge_tool_lists(stream.tools.get_all_lists(), options, collector)
    outcome.add_collected(collector, "", options.command)
    return format_json(tools.value)
