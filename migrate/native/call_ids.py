"""Generate the ids of calls."""

import os
from collections.abc import Iterable, Sequence
from itertools import count

from migrate.native.names import CALL_ID
from migrate.text.patterns import compile_lazily

_format_id = "toolu_{:02}".format
_SEQUENTIAL_ID = compile_lazily(r"toolu_[0-9]+")
_FIRST_IDS = tuple(map(_format_id, range(1, 33)))


def get_sequential_id(index: int) -> str:
    """Return the sequential id for the call at `index`."""
    return _FIRST_IDS[index] if index < len(_FIRST_IDS) else _format_id(index + 1)


def assign_unique_ids(original_ids: Sequence[str]) -> Sequence[str]:
    """Return `original_ids` with a sequential id for each empty, invalid or duplicate one."""
    if len(original_ids) <= len(_FIRST_IDS) and not any(original_ids):
        return _FIRST_IDS[: len(original_ids)]
    used_ids = set(original_ids)
    unused_ids = (call_id for call_id in map(get_sequential_id, count()) if call_id not in used_ids)
    ids: dict[str, None] = {}
    for original in original_ids:
        ids[
            original if original not in ids and CALL_ID.fullmatch(original) else next(unused_ids)
        ] = None
    return list(ids)


def find_generated_ids(ids: Iterable[str], source: str) -> set[str]:
    """Return the `ids` that are sequential and do not occur in the text `source`."""
    return set(filter(_SEQUENTIAL_ID.fullmatch, ids)).difference(_SEQUENTIAL_ID.findall(source))


def generate_random_id() -> str:
    """Return an id for a call that joins a conversation whose other ids are unknown."""
    return f"toolu_{os.urandom(12).hex()}"
