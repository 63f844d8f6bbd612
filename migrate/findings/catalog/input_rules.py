"""Rules for unreadable input."""

from migrate.findings.rule import ERROR, NOTE, WARNING, Group, Rule

MALFORMED_REQUEST = Rule(
    "malformed-request",
    Group.INPUT,
    ERROR,
    """A part of a request has the wrong shape.

    A name is a string, `messages` is a list of objects, a call's `input` is an object, and so on.

    Bad:
        {"type": "tool_use", "id": "a", "name": "f", "input": "{}"}
    Good:
        {"type": "tool_use", "id": "a", "name": "f", "input": {}}
    """,
    is_fatal=True,
)
INVALID_SYNTAX = Rule(
    "invalid-syntax",
    Group.INPUT,
    ERROR,
    """A file of data, such as JSON, YAML, TOML or CSV, doesn't parse.

    `check` reports this only for a file with legacy tags, a `.tools.json`, or standard input.

    Bad:
        {"tools": [
    Good:
        {"tools": []}
    """,
    is_fatal=True,
)
REPEATED_KEY = Rule(
    "repeated-key",
    Group.INPUT,
    ERROR,
    """A file that holds a request or a prompt repeats a key with different values.

    Parsers differ in which value they keep, and the other one is lost.

    Bad:
        {"max_tokens": 9, "max_tokens": 90, "messages": [{"role": "user", "content": "Hi"}]}
    Good:
        {"max_tokens": 90, "messages": [{"role": "user", "content": "Hi"}]}
    """,
    is_fatal=True,
)
CUT_EXCHANGE = Rule(
    "cut-exchange",
    Group.INPUT,
    WARNING,
    """A line of a recording is incomplete.

    `run --record` was killed while it wrote this line. Every command skips it, and the other lines
    are whole.
    """,
)
LEGACY_RECORDING = Rule(
    "legacy-recording",
    Group.INPUT,
    NOTE,
    """A file with legacy use is a recording.

    `verify` and `compare` need it as it is, so exclude it from `check`. It also holds all that
    your users said, which may not belong in the repository.
    """,
)
UNREADABLE_FILE = Rule(
    "unreadable-file",
    Group.INPUT,
    ERROR,
    """A file is binary, or in another encoding.

    UTF-8 is read, and so is UTF-16 with a byte-order mark. Name any other with `--encoding`.

    Bad:
        a prompt saved as Shift JIS
    Good:
        the same, with --encoding shift_jis
    """,
    is_fatal=True,
)
OFFICE_FILE = Rule(
    "office-file",
    Group.INPUT,
    ERROR,
    """A named file is a spreadsheet or a formatted document, which can't be read.

    Export it as CSV or as plain text.

    Bad:
        tool-migrate convert prompts.xlsx
    Good:
        tool-migrate convert prompts.csv
    """,
    is_fatal=True,
)
UNOPENABLE_PATH = Rule(
    "unopenable-path",
    Group.INPUT,
    ERROR,
    """A path doesn't exist, or may not be read.

    The other paths are still checked, and the exit status is 2.

    Bad:
        tool-migrate check promts
    Good:
        tool-migrate check prompts
    """,
    is_fatal=True,
)
LIMIT_EXCEEDED = Rule(
    "limit-exceeded",
    Group.INPUT,
    ERROR,
    """Input is too large or too deep to be read.

    The limits are 256 MiB for a file, a JSON line or YAML with its aliases expanded, and 200
    levels of nesting. `check` reports this even for a file with no sign of tool use, unless it is a
    binary such as a video. Leave out an unrelated file with `--exclude`.

    Bad:
        a log of 1 GB in one JSON list
    Good:
        the same log as JSON Lines
    """,
    is_fatal=True,
)
UNKNOWN_RULE = Rule(
    "unknown-rule",
    Group.INPUT,
    ERROR,
    """A comment ignores a rule that doesn't exist.

    The comment then ignores nothing. `tool-migrate rule` lists the names.

    Bad:
        ignore[tool-nmae]
    Good:
        ignore[tool-name]
    """,
    is_fatal=True,
)
UNCHECKED_FILE = Rule(
    "unchecked-file",
    Group.INPUT,
    WARNING,
    """A file seems to hold tool use or API calls, but can't be decoded or parsed.

    `check` could not look at it. With legacy tags in it, or as a `.tools.json`, it would be an
    error. With no sign of tools, it is only counted as skipped.
    """,
)
