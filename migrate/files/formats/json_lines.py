"""JSON Lines, which is streamed with each line as a separate document."""

from collections.abc import Iterable, Iterator

from migrate.files.document import Document
from migrate.files.formats import json
from migrate.files.io.encoding import OverlongLine, create_decode_error
from migrate.files.recording_format import EXCHANGE_START
from migrate.findings import InputError
from migrate.findings.catalog import input_rules
from migrate.findings.positions import ROOT_PATH
from migrate.json_values.limits import create_size_problem
from migrate.model import Json
from migrate.text.patterns import compile_lazily

type Batch = list[tuple[int, str]]

_MAX_BATCH_LENGTH = 2**19
_MAX_BATCH_LINE_COUNT = 2000
_UNDECODED = compile_lazily("[\udc80-\udcff]")


def read(text: str, *, named: bool, with_prose: bool = False) -> Document:
    """Parse the single line `text`. Raise `InputError` if it is invalid."""
    _check_line(text)
    try:
        return json.read_strict(text, named=named, with_prose=with_prose)
    except InputError as error:
        if error.problems[0].rule is input_rules.INVALID_SYNTAX and text.startswith(EXCHANGE_START):
            cause = "this line of a recording was cut off while it was written, and is skipped"
            raise InputError(
                [input_rules.CUT_EXCHANGE.create_problem(ROOT_PATH, cause, "Delete it.")]
            ) from None
        raise


def parse(text: str) -> Json:
    """Return the value on the line `text`. Raise `InputError`."""
    _check_line(text)
    return json.parse(text)


def _check_line(text: str) -> None:
    if isinstance(text, OverlongLine):
        raise InputError([create_size_problem("this line")])
    if not text.isascii() and _UNDECODED.search(text):
        raise create_decode_error(None, 1)


def iter_batches(lines: Iterable[str]) -> Iterator[Batch]:
    """Yield numbered `lines` in batches. The later chunks of an overlong line have the number 0."""
    batch: Batch = []
    size, number, is_line_start = 0, 0, True
    for line in lines:
        number += is_line_start
        batch.append((number if is_line_start else 0, line))
        size += len(line)
        is_line_start = line.endswith(("\n", "\r"))
        if size >= _MAX_BATCH_LENGTH or len(batch) >= _MAX_BATCH_LINE_COUNT:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
