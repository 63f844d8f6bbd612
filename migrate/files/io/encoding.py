"""Decoding of files, and edits that preserve every other byte."""

import codecs
import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

import webencodings

from migrate.findings import InputError
from migrate.findings.catalog import input_rules
from migrate.findings.positions import Line
from migrate.json_values.limits import MAX_BYTES, create_size_problem
from migrate.text.edits import Edit, apply_edits, find_gaps, get_range

_CHUNK_LENGTH = 2**20


class Encoding(NamedTuple):
    """A file's `codec`, and its byte-order mark `bom`, which may be empty."""

    codec: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        """Encode `text`, restoring any bytes that could not be decoded."""
        return text.encode(self.codec, "surrogateescape")

    def apply_edits_to_bytes(self, original: bytes, text: str, edits: Sequence[Edit]) -> bytes:
        """Apply `edits` to `original`, the bytes of `text`, and preserve every other byte.

        Encoding the new text is not enough: Shift JIS, for example, has two codes for some
        characters.
        """
        edited_text = apply_edits(text, edits)
        if self.encode(text) == original:
            return self.encode(edited_text)
        ordered = sorted(edits, key=get_range)
        parts: list[bytes] = []
        text_offset = byte_offset = 0
        unchanged_ranges = find_gaps(map(get_range, ordered), 0, len(text))
        for (start, end), edit in zip(unchanged_ranges, [*ordered, Edit(0, 0)], strict=True):
            byte_start = byte_offset + len(self.encode(text[text_offset:start]))
            text_offset, byte_offset = end, byte_start + len(self.encode(text[start:end]))
            parts += original[byte_start:byte_offset], self.encode(edit.text)
        if (result := b"".join(parts)).decode(self.codec, "surrogateescape") != edited_text:
            raise UnicodeError(f"in {self.codec}, the edit would change other bytes too")
        return result


class OverlongLine(str):
    """The first chunk of a line that exceeds `MAX_BYTES`."""


def decode_bytes(data: bytes, default_codec: str, errors: str) -> tuple[str, Encoding]:
    """Decode `data` as its byte-order mark specifies, or else with `default_codec`."""
    fallback = webencodings.Encoding(default_codec, codecs.lookup(default_codec))
    text, encoding = webencodings.decode(data, fallback, errors)
    bom = "\ufeff".encode(codec := encoding.codec_info.name, "ignore")
    return text, Encoding(codec, bom if data.startswith(bom) else b"")


def read_text(stream: IO[bytes], default_codec: str) -> tuple[str, Encoding]:
    """Read and decode `stream`. Raise `InputError` if it is too large or is not text."""
    data = stream.read(2**16)
    if len(data) == 2**16:  # Reading MAX_BYTES at once would allocate that much for every file.
        data += stream.read(MAX_BYTES)
    if len(data) > MAX_BYTES:
        raise InputError([create_size_problem("this file")])
    try:
        text, encoding = decode_bytes(data, default_codec, "strict")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise create_decode_error(
            decode_bytes(data[:4], default_codec, "replace")[1].codec, line
        ) from None
    if "\0" in text:  # NUL decodes, but no prompt contains it.
        raise create_decode_error(encoding.codec, 1)
    return text, encoding


def open_lines(stream: io.BufferedReader, default_codec: str) -> tuple[Iterator[str], Encoding]:
    """Return an iterator over the decoded lines of `stream`, and its encoding."""
    encoding = decode_bytes(stream.peek(4)[:4], default_codec, "replace")[1]
    return _iter_lines(stream, encoding), encoding


def _iter_lines(stream: IO[bytes], encoding: Encoding) -> Iterator[str]:
    """Yield lines with their endings. One over the limit comes in parts, led by `OverlongLine`."""
    stream.read(len(encoding.bom))
    lines = io.TextIOWrapper(stream, encoding.codec, "surrogateescape", newline="")
    try:
        while line := lines.readline(_CHUNK_LENGTH):
            if len(line) < _CHUNK_LENGTH:
                yield line
            else:
                yield from _read_long_line(line, lines)
    except UnicodeError:
        raise create_decode_error(encoding.codec, 1) from None


def _read_long_line(first_chunk: str, lines: IO[str]) -> Iterator[str]:
    """Yield the line that begins with `first_chunk`: joined, or in chunks if over the limit."""
    parts, size = deque([first_chunk]), len(first_chunk)
    while not parts[-1].endswith(("\n", "\r")) and (part := lines.readline(_CHUNK_LENGTH)):
        parts.append(part)
        size += len(part)
        if size > MAX_BYTES:
            parts[0] = OverlongLine(parts[0])
            while parts:
                yield (last := parts.popleft())
            while not last.endswith(("\n", "\r")) and (last := lines.readline(_CHUNK_LENGTH)):
                yield last
            return
    yield "".join(parts)


def iter_edited_bytes(
    stream: IO[bytes], encoding: Encoding, lines: Iterable[tuple[str, Sequence[Edit]]]
) -> Iterator[bytes]:
    """Yield the bytes of `stream`, with the edits of each of its decoded `lines` applied."""
    yield stream.read(len(encoding.bom))
    for text, edits in lines:
        original = stream.read(len(encoding.encode(text)))
        if original.decode(encoding.codec, "surrogateescape") != text:
            raise UnicodeError(f"in {encoding.codec}, the edit would change other bytes too")
        yield encoding.apply_edits_to_bytes(original, text, edits) if edits else original


def create_decode_error(codec: str | None, line: int) -> InputError:
    """Return the error for a `line` that `codec`, or the file's codec if `None`, can't decode."""
    cause = (
        f"this text is not in the encoding {codec.upper() if codec else 'of the rest of the file'}"
    )
    remedy = (
        "Unless it is a binary file, run the command on it alone, "
        "with an option such as --encoding cp1252 or --encoding utf-16-le."
    )
    return InputError([input_rules.UNREADABLE_FILE.create_problem(Line(line), cause, remedy)])
