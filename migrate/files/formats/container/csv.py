"""CSV and TSV, parsed by `csv`. The data is a list of rows, each a mapping by column name."""

import csv
import io
import re
from _csv import Reader
from collections import Counter
from collections.abc import Iterator
from functools import partial

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.formats.container.model import Container, Decoder, create_syntax_error
from migrate.files.string_editing import Segment, StoredString
from migrate.findings.positions import JsonPath, Line
from migrate.json_values.limits import MAX_BYTES
from migrate.model import Json
from migrate.text.edits import Edit
from migrate.text.patterns import compile_lazily
from migrate.text.source_map import SourceMap

type _Rows = list[list[str]]

_DELIMITERS = ",\t;|"
_MAX_COLUMN_NAME_LENGTH = 100
_DOUBLED_QUOTE = compile_lazily('""')


def parse(text: str) -> Container:
    delimiter, rows = _read_rows(text)
    width = _find_common_width(rows)[1]
    # A title row may precede the header, and a file may have no header.
    header_index = next(
        (index for index, row in enumerate(rows) if sum(map(bool, row)) >= width), 0
    )
    has_header = not any(
        LEGACY.matches_text(cell) for row in rows[: header_index + 1] for cell in row
    ) and all(
        len(cell) <= _MAX_COLUMN_NAME_LENGTH for row in rows[header_index:][:1] for cell in row
    )
    header = [name.strip() for name in rows[header_index]] if has_header else []
    name_counts = Counter(header)
    names = {index: name for index, name in enumerate(header) if name and name_counts[name] == 1}
    first_index = header_index + 1 if has_header else 0

    def iter_records(rows: _Rows) -> Iterator[tuple[int, dict[str, str]]]:
        for index, row in enumerate(rows[first_index:], first_index):
            if any(row):
                yield (
                    index,
                    {names.get(column, str(column)): cell for column, cell in enumerate(row)},
                )

    def parse_data(edited: str) -> Json:
        try:
            return [record for _, record in iter_records(list(_create_reader(edited, delimiter)))]
        except csv.Error as error:
            raise create_syntax_error("CSV", str(error)) from None

    records = dict(iter_records(rows))
    field_rows = (
        (records[index], fields)
        for index, fields in enumerate(_scan_rows(text, delimiter))
        if index in records
    )
    decoders: dict[JsonPath, Decoder] = {
        (index, key): partial(_decode_field, field, delimiter)
        for index, (record, fields) in enumerate(field_rows)
        for key, field in zip(record, fields, strict=False)
    }
    return Container(list(records.values()), decoders, parse_data)


def _create_reader(text: str, delimiter: str) -> Reader:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)


def _read_rows(text: str) -> tuple[str, _Rows]:
    """Return the delimiter that splits the most rows of `text` alike, and those rows."""
    csv.field_size_limit(MAX_BYTES)
    candidates: dict[str, _Rows] = {}
    errors = []
    for delimiter in [candidate for candidate in _DELIMITERS if candidate in text] or [","]:
        reader = _create_reader(text, delimiter)
        try:
            candidates[delimiter] = list(reader)
        except csv.Error as error:
            errors.append((reader.line_num, str(error)))
    best = max(candidates.items(), key=lambda candidate: _score_rows(candidate[1]), default=None)
    if best is None or (errors and _splits_quotes(best[1])):
        line, reason = max(errors)
        raise create_syntax_error("CSV", reason, Line(line))
    return best


def _score_rows(rows: _Rows) -> tuple[bool, float, int]:
    """Rank a split by whether it keeps quoted fields whole, and then by its regularity."""
    count, width = _find_common_width(rows)
    return not _splits_quotes(rows), count / len(rows) if width > 1 else 0, width


def _splits_quotes(rows: _Rows) -> bool:
    """Return whether a wrong delimiter left a field's opening quote inside another field."""
    marks = [f'{delimiter}"' for delimiter in _DELIMITERS]
    return any(
        field.count('"') % 2 and "\n" not in field and any(mark in field for mark in marks)
        for row in rows
        for field in row
    )


def _find_common_width(rows: _Rows) -> tuple[int, int]:
    """Return how many `rows` have the most frequent number of fields, and that number."""
    counts = Counter(len(row) for row in rows if any(row))
    return max(((count, width) for width, count in counts.items()), default=(0, 0))


def _scan_rows(text: str, delimiter: str) -> Iterator[list[re.Match[str]]]:
    separator = re.escape(delimiter)
    field_pattern = rf'(?:"((?:[^"]|"")*+)"|([^{separator}\r\n]*))({separator}|\r\n?|\n|\Z)'
    fields = []
    for field in re.finditer(field_pattern, text):
        fields.append(field)
        if field[3] != delimiter:
            yield fields
            fields = []


def _decode_field(field: re.Match[str], delimiter: str) -> StoredString:
    if field[1] is not None:
        source = SourceMap().add_range(field.string, *field.span(1), _DOUBLED_QUOTE, lambda _: '"')
        return StoredString(source, [Segment(*field.span(1), _double_quotes)])

    def encode_unquoted(text: str) -> str | None:
        return text if set(text).isdisjoint(f'{delimiter}"\r\n') else None

    return StoredString(
        SourceMap([(field.start(2), field[2])]),
        [Segment(*field.span(2), encode_unquoted)],
        rewrite=lambda text: Edit(*field.span(2), f'"{_double_quotes(text)}"'),
    )


def _double_quotes(text: str) -> str:
    return text.replace('"', '""')
