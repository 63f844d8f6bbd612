"""Rules for the suites and logs of `compare`."""

from migrate.findings.rule import ERROR, Group, Rule

INVALID_SUITE = Rule(
    "invalid-suite",
    Group.COMPARE,
    ERROR,
    """A suite has a key or a value that `compare` doesn't take.

    Nothing is sent until it is corrected. docs/compare.md describes each key.
    """,
)
