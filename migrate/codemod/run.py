"""Converts many files in order, in several processes if the input is large."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from migrate.codemod import single_file
from migrate.codemod.options import MigrationOptions, SourceFile
from migrate.codemod.outcome import FileOutcome
from migrate.files.discovery.input_file import InputFile
from migrate.files.formats import detect_file_kind
from migrate.files.io.process_pool import map_in_processes, split_into_batches
from migrate.files.io.sidecar_paths import build_sidecar_path
from migrate.files.loader import OpenFile, create_open_error_finding, format_path, open_input_file
from migrate.findings import InputError
from migrate.findings.catalog import convert_rules
from migrate.findings.positions import ROOT_PATH
lazy from migrate.codemod.apply.destination import Destination
lazy from migrate.codemod.apply.json_lines import apply_stream
lazy from migrate.codemod.eligibility.path_roles import has_prompt_name
lazy from migrate.codemod.line_stream import LineStream
lazy from migrate.codemod.output_mirror import OutputMirror
lazy from migrate.files.discovery.git import GitState


class Console(NamedTuple):
    """Callbacks for a stream: `emit` receives its output, and `advance` the bytes processed."""

    emit: Callable[[str], None]
    advance: Callable[[int], None]


class _PendingOutput(NamedTuple):
    path: str
    file: OpenFile
    output: single_file.ConversionOutput
    outcome: FileOutcome


class Migration:
    """One run of `convert` over `files`, which were named or discovered in `directories`."""

    def __init__(
        self,
        options: MigrationOptions,
        files: Sequence[InputFile],
        directories: Sequence[str] = (),
        mirror: OutputMirror | None = None,
    ) -> None:
        self._options, self._files, self._mirror = options, files, mirror
        self._directories = sorted(
            directories, key=lambda directory: -len(os.path.abspath(directory))
        )

    def iter_outcomes(self, jobs: int, console: Console) -> Iterator[FileOutcome]:
        """Yield each file's outcome, using `jobs` processes. JSON Lines files come last."""
        streams: list[InputFile] = []
        files_by_stem: dict[str, list[InputFile]] = {}
        for file in self._files:
            if self._may_stream(file):
                streams.append(file)
            else:
                files_by_stem.setdefault(_get_stem(file), []).append(file)
        batches = split_into_batches(list(files_by_stem.values()), jobs)
        for outcomes in map_in_processes(
            self._convert_chunk, batches, min(jobs, len(batches) or 1)
        ):
            for outcome in outcomes:
                console.advance(outcome.size)
                yield outcome
        for file in streams:
            yield from self._convert_group([file], jobs, console)

    @contextmanager
    def open_source(self, input_file: InputFile) -> Iterator[tuple[SourceFile, OpenFile]]:
        """Open `input_file`, and determine its kind. Raise `OSError` or `InputError`."""
        path, by_content = input_file.path, self._is_detected_by_content(input_file)
        if input_file.error:
            raise input_file.error
        with open_input_file(path, self._options.encoding, by_content=by_content) as file:
            kind, directory = self._choose_kind(path, file), self._find_search_directory(path)
            yield SourceFile(path, kind, input_file.named, directory), file

    def _may_stream(self, file: InputFile) -> bool:
        kind = detect_file_kind(file.path)
        return kind == "json_lines" or (kind is None and self._is_detected_by_content(file))

    def _is_detected_by_content(self, file: InputFile) -> bool:
        """Return whether `file`, if its extension is unknown, has its kind detected by content."""
        return file.named and not self._options.in_place

    def _convert_chunk(self, chunk: list[list[InputFile]]) -> list[FileOutcome]:
        return [outcome for files in chunk for outcome in self._convert_group(files)]

    def _convert_group(
        self, files: list[InputFile], jobs: int = 1, console: Console | None = None
    ) -> list[FileOutcome]:
        """Convert `files`, which differ only in their extension, so their outputs may collide."""
        outcomes = [FileOutcome(format_path(file.path)) for file in files]
        attempts = [
            self._convert_file(*pair, jobs, console) for pair in zip(files, outcomes, strict=True)
        ]
        pending = [attempt for attempt in attempts if attempt]
        suffixes = Counter(suffix for entry in pending for suffix in entry.output.suffixes)
        for path, file, output, outcome in pending:
            if self._options.mode == "print":
                outcome.output_chunks = output.content or ()
                outcome.is_converted = output.content is not None
                continue
            is_shared = any(suffixes[suffix] > 1 for suffix in output.suffixes)
            target = build_sidecar_path(
                self._map_output_path(path), output.suffix, is_shared=is_shared
            )
            with _report_write_failure(outcome):
                destination = self._create_destination(path, file, outcome)
                destination.apply(output._replace(is_name_shared=is_shared), target, file)
        for outcome in outcomes:
            if self._options.mode != "print" and not outcome.written_paths:
                outcome.clear_counts()
        return outcomes

    def _convert_file(
        self, input_file: InputFile, outcome: FileOutcome, jobs: int, console: Console | None
    ) -> _PendingOutput | None:
        """Return the pending output of `input_file`, or `None` for a failure or a stream."""
        try:
            with self.open_source(input_file) as (source, file):
                outcome.size = file.stat.st_size
                if file.kind != "json_lines" or console is None:
                    output = single_file.convert_text(
                        source, file.text, self._options.resolve_for_path(source.path), outcome
                    )
                    return _PendingOutput(input_file.path, file, output, outcome)
                self._convert_stream(source, file, outcome, jobs, console)
        except BrokenPipeError:
            raise
        except OSError as error:
            outcome.findings.append(create_open_error_finding(input_file.path, error))
        except InputError as error:
            outcome.add_problems(error.problems)
        return None

    def _choose_kind(self, path: str, file: OpenFile) -> str:
        """Return `file.kind`, or "code" if only the content of a regular file suggests a prompt."""
        is_guess = (
            file.kind == "prompt" and not detect_file_kind(path) and stat.S_ISREG(file.stat.st_mode)
        )
        is_declared = self._options.read_options.read_as in ("prompt", "transcript")
        stem, extension = os.path.splitext(os.path.basename(path))
        is_prompt = is_declared or (not extension and has_prompt_name(stem))
        return "code" if is_guess and not is_prompt else file.kind

    def _convert_stream(
        self, source: SourceFile, file: OpenFile, outcome: FileOutcome, jobs: int, console: Console
    ) -> None:
        target = self._map_output_path(source.path)
        is_shared = self._stem_counts[_get_stem(source)] > 1
        if self._options.only_tools:
            target = build_sidecar_path(target, ".json", is_shared=is_shared)
        elif not detect_file_kind(source.path):
            target += ".jsonl"
        destination = self._create_destination(source.path, file, outcome)
        stream = LineStream(
            source,
            file,
            self._options.resolve_for_path(source.path),
            outcome,
            jobs,
            console.advance,
        )
        with _report_write_failure(outcome):
            apply_stream(
                stream, target, file.encoding, destination, console.emit, is_shared=is_shared
            )

    def _create_destination(self, path: str, file: OpenFile, outcome: FileOutcome) -> Destination:
        return Destination(path, file.stat, outcome, self._options, self._git)

    @cached_property
    def _stem_counts(self) -> Counter[str]:
        return Counter(map(_get_stem, self._files))

    @cached_property
    def _git(self) -> GitState:
        return GitState()

    def _find_search_directory(self, path: str) -> str:
        """Return the innermost searched directory that contains `path`."""
        if len(self._directories) == 1:
            return self._directories[0]
        absolute = os.path.abspath(path)
        ancestors = (
            directory
            for directory in self._directories
            if absolute.startswith(os.path.abspath(directory) + os.sep)
        )
        return next(ancestors, "")

    def _map_output_path(self, path: str) -> str:
        return self._mirror.map_path(path) if self._mirror else path


def _get_stem(file: InputFile | SourceFile) -> str:
    return os.path.splitext(file.path)[0].casefold()


@contextmanager
def _report_write_failure(outcome: FileOutcome) -> Iterator[None]:
    """Add a write failure to `outcome`, so that the other files are still converted."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, UnicodeError) as error:
        cause = f"the result could not be written: {getattr(error, 'strerror', None) or error}"
        remedy = "Nothing was lost. Remove the cause, and run this again."
        outcome.add_problems([convert_rules.WRITE_FAILED.create_problem(ROOT_PATH, cause, remedy)])
    except InputError as error:
        outcome.add_problems(error.problems)
