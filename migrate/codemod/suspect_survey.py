"""Collects the distinct undecided suspect sentences of the files that `convert` would read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from migrate.codemod.eligibility.evidence import find_file_blocker
from migrate.codemod.options import MigrationOptions, SourceFile
from migrate.codemod.run import Migration
from migrate.files.discovery.input_file import InputFile
from migrate.files.discovery.prefilter import Keyword, Prefilter
from migrate.files.discovery.walk import prefilter_file
from migrate.files.formats import detect_file_kind, read_document
from migrate.files.io.process_pool import map_in_processes, split_into_batches
from migrate.files.io.sidecar_paths import has_tools_file
from migrate.files.loader import (
    LoadedDocument,
    format_path,
    iter_document_texts,
    load_document,
    open_input_file,
)
from migrate.files.recording_format import is_recording_line
from migrate.findings import InputError
from migrate.findings.positions import locate_offsets
from migrate.legacy.read.result import SuspectSentence
from migrate.legacy.review_decisions import normalize_sentence

_DATA_KINDS = ("json", "json_lines", "yaml")
_NATIVE_TOOLS = Prefilter([Keyword("input_schema")])


@dataclass
class DistinctSentence:
    """The `first` occurrence of a sentence, at `path` and `line`, and how widely it occurs."""

    first: SuspectSentence
    path: str
    line: int
    prompt_count: int = 0
    file_count: int = 1


type _Sentences = dict[str, DistinctSentence]


def is_converted_file(path: str) -> bool:
    """Return whether the file at `path` has a tools file, or is valid data with native tools."""
    if has_tools_file(path):
        return True
    if detect_file_kind(path) not in _DATA_KINDS or prefilter_file(path, _NATIVE_TOOLS):
        return False
    # An invalid file with no legacy tag must not fail a conversion.
    with suppress(InputError), open_input_file(path, "utf-8") as file:
        for _, text in iter_document_texts(file):
            read_document(file.kind, text, named=False, path=path)
            return True
    return False


def collect_suspect_sentences(
    files: list[InputFile],
    migration: Migration,
    options: MigrationOptions,
    jobs: int,
    advance: Callable[[int], None],
) -> list[DistinctSentence]:
    """Return the suspect sentences of `files`, in order. `advance` receives counts of files."""
    sentences: _Sentences = {}
    batches = split_into_batches(files, jobs)
    survey = partial(_survey_batch, migration, options)
    for results in map_in_processes(survey, batches, min(jobs, len(batches) or 1)):
        advance(len(results))
        for key, sentence in (item for result in results for item in result.items()):
            if (known := sentences.setdefault(key, sentence)) is not sentence:
                known.prompt_count += sentence.prompt_count
                known.file_count += 1
    return list(sentences.values())


def _survey_batch(
    migration: Migration, options: MigrationOptions, files: Sequence[InputFile]
) -> list[_Sentences]:
    return [_survey_file(migration, options, file) for file in files]


def _survey_file(
    migration: Migration, options: MigrationOptions, input_file: InputFile
) -> _Sentences:
    sentences: _Sentences = {}
    # The conversion reports whatever can't be opened or parsed.
    with suppress(OSError, InputError), migration.open_source(input_file) as (source, file):
        for line, loaded in _iter_documents(source, iter_document_texts(file), options):
            _add_sentences(sentences, loaded, format_path(source.path), line)
    return sentences


def _iter_documents(
    source: SourceFile, texts: Iterable[tuple[int, str]], options: MigrationOptions
) -> Iterator[tuple[int, LoadedDocument]]:
    """Yield the first line number and the document of each of `texts` that needs a review."""
    read_options = options.read_options._replace(is_migrated=has_tools_file(source.path))
    for line, text in texts:
        try:
            loaded = load_document(
                source.kind, text, read_options, named=source.named, path=source.path
            )
        except InputError:
            continue
        document, excerpts = loaded
        if not any(item.read_result.prompt.suspect_sentences for item in excerpts):
            continue
        is_always_reviewed = options.mode == "out" or is_recording_line(document.data)
        if is_always_reviewed or not find_file_blocker(source, document, excerpts):
            yield line, loaded


def _add_sentences(sentences: _Sentences, loaded: LoadedDocument, path: str, line: int) -> None:
    """Count the sentences of `loaded`, which starts on `line` of `path`, in `sentences`."""
    new_offsets: dict[str, int] = {}
    for excerpt, read_result in loaded.excerpts:
        first_occurrences: dict[str, SuspectSentence] = {}
        for suspect in read_result.prompt.suspect_sentences:
            first_occurrences.setdefault(normalize_sentence(suspect.text), suspect)
        for key, suspect in first_occurrences.items():
            if key not in sentences:
                sentences[key] = DistinctSentence(suspect, path, line)
                new_offsets[key] = excerpt.locate(suspect.span)
            sentences[key].prompt_count += 1
    positions = locate_offsets(loaded.document.text, new_offsets.values())
    for key, offset in new_offsets.items():
        sentences[key].line += positions[offset][0] - 1
