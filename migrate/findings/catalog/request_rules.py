"""Rules for a request's settings and limits."""

from migrate.findings.rule import ERROR, WARNING, Group, Rule

TOOL_CHOICE = Rule(
    "tool-choice",
    Group.NATIVE,
    ERROR,
    """`tool_choice` is malformed, or forces a call that can't be made.

    Its `type` is `auto`, `any`, `tool` or `none`. A forced tool must be declared and directly
    callable. The newest models refuse a forced call, and so do all with `"thinking": {"type":
    "enabled"}`.

    Bad:
        {"tools": [{"name": "find", "input_schema": {"type": "object"}}],
         "tool_choice": {"type": "tool", "name": "fnid"}}
    Good:
        {"tools": [{"name": "find", "input_schema": {"type": "object"}}],
         "tool_choice": {"type": "tool", "name": "find"}}
    """,
)
BLANK_STOP_SEQUENCE = Rule(
    "blank-stop-sequence",
    Group.NATIVE,
    ERROR,
    r"""A stop sequence is only white space.

    The API refuses it.

    Bad:
        {"messages": [{"role": "user", "content": "Hi"}], "stop_sequences": ["\n"]}
    Good:
        {"messages": [{"role": "user", "content": "Hi"}], "stop_sequences": ["END"]}
    """,
)
THINKING_SETTING = Rule(
    "thinking-setting",
    Group.NATIVE,
    ERROR,
    """`thinking` has a type that the model refuses, or a budget out of range.

    The newest models take only `adaptive`. A budget is at least 1,024, and under `max_tokens`.
    Some models take no effort above `high` when thinking is off.

    Bad:
        {"model": "claude-sonnet-5-6", "thinking": {"type": "disabled"},
         "messages": [{"role": "user", "content": "Hi"}]}
    Good:
        {"model": "claude-sonnet-5-6", "thinking": {"type": "adaptive"},
         "messages": [{"role": "user", "content": "Hi"}]}
    """,
)
CACHE_CONTROL = Rule(
    "cache-control",
    Group.NATIVE,
    ERROR,
    """A cache marker is malformed, or a request has too many, or has them in the wrong order.

    The API takes four, counting the request's own `cache_control`. Those for an hour must come
    before those for five minutes, in the order tools, system, messages.

    Bad:
        {"system": [{"type": "text", "text": "A", "cache_control": {"type": "ephemeral"}},
          {"type": "text", "text": "B", "cache_control": {"type": "ephemeral", "ttl": "1h"}}]}
    Good:
        {"system": [{"type": "text", "text": "A"},
          {"type": "text", "text": "B", "cache_control": {"type": "ephemeral", "ttl": "1h"}}]}
    """,
)
REQUEST_LIMIT = Rule(
    "request-limit",
    Group.NATIVE,
    ERROR,
    """A request is over 32 MB, or asks for more output than its model can give.

    Tokens can't be counted offline, so the context window is not checked.

    Bad:
        {"model": "claude-haiku-4-5", "max_tokens": 100000,
         "messages": [{"role": "user", "content": "Hi"}]}
    Good:
        {"model": "claude-haiku-4-5", "max_tokens": 64000,
         "messages": [{"role": "user", "content": "Hi"}]}
    """,
)
INVALID_UNICODE = Rule(
    "invalid-unicode",
    Group.NATIVE,
    ERROR,
    r"""A string has an unpaired surrogate.

    UTF-8 can't encode it, so the request can't be sent. The usual cause is a tool's output that was
    cut in the middle of an emoji.

    Bad:
        {"type": "tool_result", "tool_use_id": "a", "content": "Calm sea \ud83c"}
    Good:
        {"type": "tool_result", "tool_use_id": "a", "content": "Calm sea \ud83c\udf0a"}
    """,
)
REJECTED_RESULT = Rule(
    "rejected-result",
    Group.CONVERT,
    WARNING,
    """The conversion is complete, but `check` would find an error in its result.

    The source has a mistake that the API rejects, or legacy markup that had to stay in the text.
    `convert` kept it rather than guess. The message names the rule that `check` reports for it.
    """,
)
