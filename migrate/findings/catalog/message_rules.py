"""Rules for messages, their blocks, and the pairing of calls with results."""

from migrate.findings.rule import ERROR, WARNING, Command, Group, Rule

_ALLOW_LOSS = "or pass --allow-loss to keep it in plain words."

MISPLACED_BLOCK = Rule(
    "misplaced-block",
    Group.NATIVE,
    ERROR,
    """A block is in a turn of the wrong role, or the role is not one of the API's.

    The assistant makes calls. Results and documents go in a user turn: there is no role `tool`.
    System text holds no image or document.

    Bad:
        [{"role": "user", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]}]
    Good:
        [{"role": "assistant",
          "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]}]
    """,
)
INVALID_CALL = Rule(
    "invalid-call",
    Group.NATIVE,
    ERROR,
    """A call's id or name is not one that the API takes.

    An id is made of ASCII letters, digits, underscores and hyphens, and no other call of the turn
    has it. A server tool's id starts with `srvtoolu_`. A name has 1 to 200 characters. A server
    tool stays declared while a call of it is pending.

    Bad:
        {"type": "tool_use", "id": "call:1", "name": "find", "input": {}}
    Good:
        {"type": "tool_use", "id": "call_1", "name": "find", "input": {}}
    """,
)
REUSED_CALL_ID = Rule(
    "reused-call-id",
    Group.NATIVE,
    WARNING,
    """A call has the id of one in an earlier message.

    The API asks for ids that are unique in the request, though it has accepted this.

    Bad:
        [{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
         {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]}]
    Good:
        [{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
         {"role": "assistant", "content": [{"type": "tool_use", "id": "b", "name": "f", "input": {}}]}]
    """,
)
UNDEFINED_TOOL = Rule(
    "undefined-tool",
    Group.NATIVE,
    WARNING,
    """A call names a tool that is not defined.

    `convert` can't give its arguments their types, so they stay text. Name the file that has the
    definitions with `--tools`. `check` doesn't report this for a history with no definitions at all.

    Bad:
        {"tools": [{"name": "find", "input_schema": {"type": "object"}}], "messages": [
          {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "fnid", "input": {}}]}]}
    Good:
        {"tools": [{"name": "find", "input_schema": {"type": "object"}}], "messages": [
          {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "find", "input": {}}]}]}
    """,
    severity_overrides={Command.REPLY: ERROR},
)
INVALID_ARGUMENTS = Rule(
    "invalid-arguments",
    Group.NATIVE,
    WARNING,
    """A call's arguments don't satisfy its tool's schema.

    The API takes such a history, but as an example it teaches the model the same mistake.

    Bad:
        {"tools": [{"name": "f", "input_schema": {"type": "object", "required": ["to"]}}], "messages": [
          {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]}]}
    Good:
        {"tools": [{"name": "f", "input_schema": {"type": "object", "required": ["to"]}}], "messages": [
          {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {"to": 1}}]}]}
    """,
)
INVALID_RESULT = Rule(
    "invalid-result",
    Group.NATIVE,
    ERROR,
    """A result has content or fields that the API refuses.

    An error must have text, and only text. `status` is `completed`, `failed` or `running`, and
    can't be given with `is_error`. A `running` result needs the wait tool, a direct call of a
    declared custom tool, and a model from Opus 4.8 on. A `tool_reference` must name a declared tool.

    Bad:
        {"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": ""}
    Good:
        {"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": "Timed out."}
    """,
)
BLANK_TEXT = Rule(
    "blank-text",
    Group.NATIVE,
    ERROR,
    """A text block or a whole message is empty, or only white space.

    The API refuses both, except for an empty last assistant turn, and a system message that only
    sets `output_config`.

    Bad:
        [{"role": "user", "content": [{"type": "text", "text": ""}]}]
    Good:
        [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    """,
)
BLANK_ASSISTANT_TEXT = Rule(
    "blank-assistant-text",
    Group.NATIVE,
    WARNING,
    """An assistant turn has a text block of only white space beside its other blocks.

    The API's rules forbid it, though it has accepted this.

    Bad:
        [{"role": "assistant", "content": [{"type": "text", "text": " "}, {"type": "text", "text": "Hi"}]}]
    Good:
        [{"role": "assistant", "content": [{"type": "text", "text": "Hi"}]}]
    """,
)
UNANSWERED_CALL = Rule(
    "unanswered-call",
    Group.NATIVE,
    ERROR,
    """A call has no result in the very next message.

    The API refuses such a history. In a legacy transcript, the model usually made up the answer.
    A server tool's result belongs in the assistant's own turn.

    Bad:
        [{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
         {"role": "user", "content": "Well?"}]
    Good:
        [{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
         {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "9"}]}]
    """,
    remedy_overrides={Command.CONVERT: f"Add the result, {_ALLOW_LOSS}"},
)
PENDING_CALL = Rule(
    "pending-call",
    Group.NATIVE,
    WARNING,
    """The conversation ends with a call that has no result yet.

    That is fine in a log, but it can't be sent as it is.

    Bad:
        [{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]}]
    Good:
        [{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
         {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "9"}]}]
    """,
)
ORPHAN_RESULT = Rule(
    "orphan-result",
    Group.NATIVE,
    ERROR,
    """A result answers no call in the message just before it, or one that is answered already.

    Only a call whose result was `running` may get more results later. A server tool's result must
    come after its call.

    Bad:
        [{"role": "assistant", "content": "Looking."},
         {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "9"}]}]
    Good:
        [{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
         {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "9"}]}]
    """,
    remedy_overrides={Command.CONVERT: f"Add the call, {_ALLOW_LOSS}"},
)
RESULTS_NOT_FIRST = Rule(
    "results-not-first",
    Group.NATIVE,
    ERROR,
    """Another block comes before a result in its turn.

    Results come first in their turn. While a server tool's call is pending, it may hold nothing else.

    Bad:
        [{"role": "user", "content": [{"type": "text", "text": "Here:"},
                                      {"type": "tool_result", "tool_use_id": "a"}]}]
    Good:
        [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"},
                                      {"type": "text", "text": "Go on."}]}]
    """,
)
MISSING_TOOLSET_NAME = Rule(
    "missing-toolset-name",
    Group.NATIVE,
    ERROR,
    """The result of a toolset's call doesn't repeat its `toolset_name`.

    The API identifies a toolset's call by `toolset_name` and `name` together.

    Bad:
        [{"role": "assistant", "content": [
           {"type": "tool_use", "id": "a", "name": "click", "input": {}, "toolset_name": "browser"}]},
         {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}]
    Good:
        [{"role": "assistant", "content": [
           {"type": "tool_use", "id": "a", "name": "click", "input": {}, "toolset_name": "browser"}]},
         {"role": "user", "content": [
           {"type": "tool_result", "tool_use_id": "a", "toolset_name": "browser"}]}]
    """,
)
MESSAGE_COUNT = Rule(
    "message-count",
    Group.NATIVE,
    ERROR,
    """A request has no messages, or more than 100,000.

    This is checked only where it has a model or `max_tokens`, and so is meant to be sent.

    Bad:
        {"model": "claude-sonnet-5-6", "messages": []}
    Good:
        {"model": "claude-sonnet-5-6", "messages": [{"role": "user", "content": "Hi"}]}
    """,
)
SYSTEM_MESSAGE = Rule(
    "system-message",
    Group.NATIVE,
    ERROR,
    """A message with the role `system` is in the wrong position, or goes to a model that takes none.

    The system prompt belongs in the `system` parameter. From Opus 4.8 on, a system message may
    follow a user turn, if it is last or an assistant turn comes next.

    Bad:
        {"model": "claude-opus-5",
         "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]}
    Good:
        {"model": "claude-opus-5", "system": "Be brief.",
         "messages": [{"role": "user", "content": "Hi"}]}
    """,
)
INVALID_PREFILL = Rule(
    "invalid-prefill",
    Group.NATIVE,
    ERROR,
    """A request's last turn is the assistant's, and it ends in white space or thinking is on.

    Even the models that take a prefill refuse these.

    Bad:
        {"max_tokens": 9,
         "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Well, "}]}
    Good:
        {"max_tokens": 9,
         "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Well,"}]}
    """,
)
INVALID_BLOCK = Rule(
    "invalid-block",
    Group.NATIVE,
    ERROR,
    """A thinking block, an image or a citation is not as the API takes it.

    A thinking block needs its signature, and can't end a message. An image is JPEG, PNG, GIF or
    WebP. Text in a user turn has no citations. A stream event, such as a delta, is no block.

    Bad:
        [{"role": "user", "content": [
          {"type": "image", "source": {"type": "base64", "media_type": "image/jpg", "data": "AA=="}}]}]
    Good:
        [{"role": "user", "content": [
          {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": "AA=="}}]}]
    """,
)
UNKNOWN_FIELD = Rule(
    "unknown-field",
    Group.NATIVE,
    WARNING,
    """A block, a message, a tool or a request has a field that the API doesn't know.

    The API rejects unknown fields. This is only a warning because a beta may have added the field.

    Bad:
        {"type": "tool_result", "tool_use_id": "a", "name": "find", "content": "9"}
    Good:
        {"type": "tool_result", "tool_use_id": "a", "content": "9"}
    """,
)
UNUSUAL_ORDER = Rule(
    "unusual-order",
    Group.NATIVE,
    WARNING,
    """A request begins with an assistant turn, or has results in another order than their calls.

    Rejections of both have been reported, but are not confirmed.

    Bad:
        {"max_tokens": 9,
         "messages": [{"role": "assistant", "content": "Hello."}, {"role": "user", "content": "Hi"}]}
    Good:
        {"max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    """,
)
