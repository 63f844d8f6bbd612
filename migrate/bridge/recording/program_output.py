"""The file beside a recording that holds the recorded program's standard output."""

import os
from collections.abc import Collection
from pathlib import Path

import webencodings

from migrate.files.credentials import find_credentials, redact_quotations
from migrate.files.discovery.git_exclude import exclude_from_git
from migrate.files.io.atomic_write import OWNER_ONLY, open_owner_only


def get_output_path(recording_path: str) -> Path:
    """Return the path of the output file, such as `traffic.output.txt` for `traffic.jsonl`."""
    return Path(recording_path).with_suffix(".output.txt")


def append_output(recording_path: str, text: str, credentials: Collection[str]) -> None:
    """Append `text`, with `credentials` and those of the environment redacted. Raises `OSError`."""
    path = get_output_path(recording_path)
    text = redact_quotations(text, [*credentials, *find_credentials(dict(os.environ))])
    exclude_from_git(path)
    with open(path, "ab", opener=open_owner_only) as file:
        path.chmod(OWNER_ONLY)
        file.write(text.encode() + b"\n" * (text[-1:] not in "\n"))


def read_output(recording_path: str) -> str | None:
    """Return the recorded output, or `None` if there is no such file. Raises `OSError`."""
    try:
        data = get_output_path(recording_path).read_bytes()
    except FileNotFoundError:
        return None
    text: str = webencodings.decode(data, "utf-8")[0]
    return text
