"""Rules of `verify`. An error is a failure, and a warning is a difference that needs review."""

from migrate.findings.rule import ERROR, NOTE, WARNING, Group, Rule

REQUEST_DIFFERS = Rule(
    "request-differs",
    Group.BRIDGE,
    ERROR,
    """A call or a result in the rewritten program's request is not the recorded one.

    The tools, arguments, order, results and `is_error` must be the same. The program gets an error
    in place of a reply, since it would otherwise act on the reply to another request.
    """,
)
REQUEST_REPEATED = Rule(
    "request-repeated",
    Group.BRIDGE,
    WARNING,
    """The rewritten program makes a request more often than the recorded one did.

    Each repeat costs a model call, and runs the reply's tools again. After ten repeats this is an
    error, and `verify` stops answering: the loop probably doesn't append the reply and its results.
    """,
)
CONVERSATION_UNFINISHED = Rule(
    "conversation-unfinished",
    Group.BRIDGE,
    ERROR,
    """The rewritten program never made the last request of a recorded conversation.

    It stopped early, or was given other input than the legacy program. A recording is appended to,
    so it may also hold earlier runs, which the command must repeat as well.
    """,
)
CONVERSATION_SKIPPED = Rule(
    "conversation-skipped",
    Group.BRIDGE,
    NOTE,
    """A recorded conversation never got a reply, so the rewritten program need not repeat it.

    It is most often a first try with a wrong key or model, which later runs were appended to.
    """,
)
PROGRAM_FAILED = Rule(
    "program-failed",
    Group.BRIDGE,
    ERROR,
    """The rewritten program exited with a status other than 0.

    Its own output says why. A common cause is `content[0].text`, since the replies of current
    models begin with a thinking block.
    """,
)
MEDIA_CHANGED = Rule(
    "media-changed",
    Group.BRIDGE,
    ERROR,
    """An image or a document of the recorded request is lost or changed.

    The model would answer without it.
    """,
)
ANSWER_CHANGED = Rule(
    "answer-changed",
    Group.BRIDGE,
    ERROR,
    """An earlier answer in the rewritten program's history is lost or changed.

    It must be the text that the legacy program sent back, or the whole reply. Text beside a call
    may be left out, but not changed.
    """,
)
REPLY_TEXT_DROPPED = Rule(
    "reply-text-dropped",
    Group.BRIDGE,
    NOTE,
    """The rewritten program sends a reply's calls back without the text that came with them.

    The API allows that. Append the reply's whole `content` all the same, so that the model keeps
    its reasoning.
    """,
)
THINKING_CHANGED = Rule(
    "thinking-changed",
    Group.BRIDGE,
    ERROR,
    """A thinking block comes back with other text or another signature.

    The API refuses such a request. Code that assembles a stream must join each `thinking_delta`,
    and keep the `signature_delta`. Leaving all thinking out is allowed.
    """,
)
THINKING_PROMPT_CHANGED = Rule(
    "thinking-prompt-changed",
    Group.BRIDGE,
    WARNING,
    """The system text or the tools change within a conversation that sends thinking back.

    The newest models bind a thinking block to all that precedes it, and may refuse the request.
    Keep both constant, or leave the thinking out.
    """,
)
TOOL_MISSING = Rule(
    "tool-missing",
    Group.BRIDGE,
    ERROR,
    """A recorded tool, or one of its parameters, is not in the rewritten request.

    The model could no longer use it. A name that the API rejects may be replaced with one that
    differs only in punctuation and letter case.
    """,
)
SCHEMA_CONFLICT = Rule(
    "schema-conflict",
    Group.BRIDGE,
    ERROR,
    """A tool's schema rejects a recorded call, or contradicts a type or an enum that was stated.

    The schema is compared with what the legacy definition stated. It may say more, such as which
    parameters are optional, or what the items of an array are.
    """,
)
TOOL_CHANGED = Rule(
    "tool-changed",
    Group.BRIDGE,
    WARNING,
    """A tool lost something that its legacy definition stated.

    That is a sentence of a description, a type, an enum, a bound, a default, or an explicit mark of
    a parameter as required or optional. A new required parameter counts as well.
    """,
)
TOOL_ADDED = Rule(
    "tool-added",
    Group.BRIDGE,
    WARNING,
    """The rewritten request has a tool that the recorded conversation never had.

    The model may call it. The conversation's own tools may be sent with every one of its requests.
    """,
)
SCHEMA_EXTENDED = Rule(
    "schema-extended",
    Group.BRIDGE,
    NOTE,
    """A tool has an optional parameter that its legacy definition did not list.

    That is allowed, since a schema may say more than the XML did.
    """,
)
TOOL_CHOICE_CONFLICT = Rule(
    "tool-choice-conflict",
    Group.BRIDGE,
    ERROR,
    """The `tool_choice` of a rewritten request rules out the recorded reply.

    A loop that forces a call in every request never gets an answer.
    """,
)
SETTING_CHANGED = Rule(
    "setting-changed",
    Group.BRIDGE,
    WARNING,
    """A setting of the rewritten request could change or cut short the model's replies.

    A stop sequence of yours is lost or would cut the recorded reply, `max_tokens` is lower, the
    prefill is new, or the model is of no known family.
    """,
)
PROSE_CHANGED = Rule(
    "prose-changed",
    Group.BRIDGE,
    WARNING,
    """A sentence of the system text or of a user turn is lost or changed.

    Only a person can tell a rewording from a change of meaning. White space may differ, and text
    may move between the system text and the first user turn.
    """,
)
PROSE_REMOVED = Rule(
    "prose-removed",
    Group.BRIDGE,
    NOTE,
    """A sentence that names the legacy format's tags, or that a review deleted, is gone.

    A native model has no use for it. Check that it stated no rule of yours as well.
    """,
)
PROSE_ADDED = Rule(
    "prose-added",
    Group.BRIDGE,
    NOTE,
    """The system text or a user turn has sentences that the recorded one lacks.

    That is allowed. `verify` can't tell whether they change the model's answers; `compare` can.
    """,
)
OUTPUT_CHANGED = Rule(
    "output-changed",
    Group.BRIDGE,
    WARNING,
    """A line that the legacy program printed is lost, changed, or printed more often.

    Requests don't show an answer that is never printed, or a tool that runs twice. New lines are
    allowed, and lines of the legacy format may go.
    """,
)
PARALLEL_CALLS_UNANSWERED = Rule(
    "parallel-calls-unanswered",
    Group.BRIDGE,
    ERROR,
    """The rewritten program does not answer both calls of one reply in the next turn.

    Current models make several calls at once, and the API refuses a history in which one has no
    result. Answer each, or set `disable_parallel_tool_use`.
    """,
)
CUT_OFF_CALL_RUN = Rule(
    "cut-off-call-run",
    Group.BRIDGE,
    ERROR,
    """The rewritten program ran a call from a reply that `max_tokens` cut off.

    Such a call may lack arguments, or have only a part of one. Run calls only if `stop_reason` is
    `tool_use`.
    """,
)
RECORDING_LINE_TRUNCATED = Rule(
    "recording-line-truncated",
    Group.BRIDGE,
    WARNING,
    """A line of a recording was cut off, so its exchange is missing.

    The recording process was killed while it wrote the line. `verify` asks for a review only if a
    recorded call has no result, since that may be the missing exchange.
    """,
)
UNUSABLE_RECORDING = Rule(
    "unusable-recording",
    Group.BRIDGE,
    ERROR,
    """A recording has no reply to replay, or has an exchange with no native form.

    `verify` can prove nothing then. It reads recordings of any mode, but a history that it can't
    convert must have its earlier requests in the recording too.
    """,
)
INVALID_APPROVALS = Rule(
    "invalid-approvals",
    Group.BRIDGE,
    ERROR,
    """The file of approved differences can't be read or written.

    It is named after the recording, as `traffic.approved.json` is after `traffic.jsonl`. A merge
    conflict is the usual cause.
    """,
)
