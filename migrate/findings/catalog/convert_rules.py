"""Rules for converting and writing files."""

from migrate.findings.rule import ERROR, NOTE, WARNING, Group, Rule

LEFT_TO_YOU = Rule(
    "left-to-you",
    Group.CONVERT,
    WARNING,
    """A location must be changed by hand.

    Only the running application knows what it means, or the file may be no prompt: documentation,
    test data, a recording, or a file that is ignored.
    """,
)
NO_DEFINITIONS = Rule(
    "no-definitions",
    Group.CONVERT,
    WARNING,
    """`--only tools` found no legacy definition, so its list is empty.

    A program may build them at run time, or keep them in another file.
    """,
)
NOT_EDITABLE = Rule(
    "not-editable",
    Group.CONVERT,
    ERROR,
    """A file can't be edited so that only the converted values change.

    It is left as it was. So is a file that is read-only or has a second hard link. Remove the
    cause, or convert it with `--out` and merge the result by hand.
    """,
    is_fatal=True,
)
NOT_RESTORABLE = Rule(
    "not-restorable",
    Group.CONVERT,
    ERROR,
    """Git could not undo an edit of this file.

    It is changed, untracked or outside a repository. Commit it, or pass `--allow-dirty`.
    """,
    is_fatal=True,
)
OUTPUT_EXISTS = Rule(
    "output-exists",
    Group.CONVERT,
    ERROR,
    """An output file exists already, with other content.

    It is never replaced. Move it away or delete it, and run the command again.
    """,
    is_fatal=True,
)
WRITE_FAILED = Rule(
    "write-failed",
    Group.CONVERT,
    ERROR,
    """A result could not be written.

    The source is left as it was. A full disk and missing permissions are the usual causes.
    """,
    is_fatal=True,
)
NOTHING_TO_CONVERT = Rule(
    "nothing-to-convert",
    Group.CONVERT,
    ERROR,
    """A named file holds no prompt, request, tool or message.

    If code builds the prompt, record what it sends with `tool-migrate run --record`.
    """,
    is_fatal=True,
)
EMPTY_INPUT = Rule(
    "empty-input",
    Group.CONVERT,
    WARNING,
    """The input is empty.

    The library returns an empty request. The command has nothing to print, and fails.
    """,
)
YAML_AS_JSON = Rule(
    "yaml-as-json",
    Group.CONVERT,
    WARNING,
    """A YAML value may mean something else in the JSON that is printed.

    JSON has no tags, such as `!ENV`. An unquoted `no` or `12:30` is read as YAML 1.2 reads it, as a
    string. `--write` keeps both as they are.
    """,
)
METADATA_OMITTED = Rule(
    "metadata-omitted",
    Group.CONVERT,
    NOTE,
    """A part of a file is not in the printed result, because it is not prompt text.

    Front matter is left out of the request, and so are other programs' keys of a system message.
    A file of settings, or a template with its own role
    markers, gives only its tools.
    """,
)
MORE_FINDINGS = Rule(
    "more-findings",
    Group.CONVERT,
    NOTE,
    """A log has more findings than are shown.

    A warning that repeats is shown once, and at most 10,000 findings are shown for one file.
    """,
)
