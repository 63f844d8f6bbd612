"""Bridge rules that concern only Amazon Bedrock."""

from migrate.findings.rule import ERROR, WARNING, Group, Rule

UNKNOWN_GEOGRAPHY = Rule(
    "unknown-geography",
    Group.BRIDGE,
    ERROR,
    """The prefix of a replacement model's Bedrock id can't be determined.

    A prefix such as `eu.` limits where AWS processes a request. The bridge takes it from the id
    that the program used, or else from the request's region, and never chooses `global.` itself.
    If neither determines it, give `--model` the full id. A request with a bearer token names no
    region, so it needs `AWS_REGION` in the proxy's environment.
    """,
)
REGION_ASSUMED = Rule(
    "region-assumed",
    Group.BRIDGE,
    WARNING,
    """A request with a bearer token was sent as one for the region in `AWS_REGION`.

    Only a signature tells the proxy which region a program chose. If the program's code names
    another region, set `AWS_REGION` to it.
    """,
)
