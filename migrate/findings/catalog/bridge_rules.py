"""Rules for the changes and refusals of `run`, `serve` and `migrate.bridged`."""

from migrate.findings.rule import ERROR, NOTE, WARNING, Group, Rule

MODEL_REPLACED = Rule(
    "model-replaced",
    Group.BRIDGE,
    NOTE,
    """A request went to another model than the one that the program named.

    `--model` asked for that. On Bedrock, a model with no `anthropic.` in its id gets the inference
    profile prefix of the id that it replaces, or else that of the request's region.
    """,
)
COMPLETION_CONVERTED = Rule(
    "completion-converted",
    Group.BRIDGE,
    NOTE,
    """A Text Completions request was sent as a Messages request.

    No current model takes Text Completions. The program still gets a completion.
    """,
)
TOOLS_CONVERTED = Rule(
    "tools-converted",
    Group.BRIDGE,
    NOTE,
    """The definitions in a prompt were sent as native tools.

    The model's calls are written back in the program's own XML.
    """,
)
SETTING_DROPPED = Rule(
    "setting-dropped",
    Group.BRIDGE,
    NOTE,
    """A setting that the model refuses was left out of a request, or lowered.

    These are blank stop sequences, a `max_tokens` over the model's limit, and sampling settings.
    Models from 4.7 on take no sampling, and earlier ones take it only with thinking off, and only
    one of `temperature` and `top_p`. The bridge itself applies a blank stop sequence to the reply.
    """,
)
RESULTS_MOVED = Rule(
    "results-moved",
    Group.BRIDGE,
    NOTE,
    """Results in the assistant's turn were moved to a user turn.

    Old programs let the model continue its own turn after the results. That is a prefill, which
    current models refuse.
    """,
)
REPEATED_CALL_MERGED = Rule(
    "repeated-call-merged",
    Group.BRIDGE,
    NOTE,
    """A call that the history repeats word for word, before its one result, was sent once.

    Some programs append a reply to their history twice. Two equal calls with two results stay two.
    """,
)
OWN_RESULT_TAG = Rule(
    "own-result-tag",
    Group.BRIDGE,
    NOTE,
    """A call was answered in a custom tag, which was read as its result.

    The tag's name ends in `result`, `output`, `response`, `observation` or `error`. An answer in plain
    text is refused, since it may as well be the user's next words.
    """,
)
PREFILL_REPLACED = Rule(
    "prefill-replaced",
    Group.BRIDGE,
    NOTE,
    """A prefill was replaced with an instruction, or with `tool_choice`.

    Current models refuse a request that ends with the assistant's turn. The bridge asks the model
    to begin with that text, and takes it off the reply again.
    """,
)
VALUE_FORM = Rule(
    "value-form",
    Group.BRIDGE,
    NOTE,
    """A value with `<` or `&` was written without escaping, as old models wrote it.

    A strict XML parser fails on such a value. `--values cdata` wraps it in a CDATA section.
    """,
)
THINKING_ROOM_ADDED = Rule(
    "thinking-room-added",
    Group.BRIDGE,
    NOTE,
    """`max_tokens` was raised, since the model's thinking counts against it.

    Old programs ask for so few tokens that thinking could use them all. The program's value still
    bounds the prose. To send another value, pass `--set max_tokens=N`.
    """,
)
CALL_RECOVERED = Rule(
    "call-recovered",
    Group.BRIDGE,
    NOTE,
    """A call that the model wrote as text was given to the program as a call.

    It was complete, ended the reply, named a tool that `tool_choice` allows, and satisfied its
    schema. An old program gets such a call by default, and a native one with `--recover`.
    """,
)
TOOLS_NOT_FOUND = Rule(
    "tools-not-found",
    Group.BRIDGE,
    WARNING,
    """A request shows how to write a call, or holds one, but its prompt defines no tool.

    The tools may be described in prose, or in a later turn. Converting would leave the model with no
    way to call them, so the request is sent as in `--mode legacy`.
    """,
)
OWN_CALL_SYNTAX = Rule(
    "own-call-syntax",
    Group.BRIDGE,
    WARNING,
    """A prompt defines tools, but doesn't show a call in the legacy format.

    If it shows another syntax, such as JSON in a tag or LangChain's `<tool_input>`, the request is sent
    as in `--mode legacy`. Otherwise calls are written in the documented way, which the program may
    not read.
    """,
)
GUARDRAIL_NEEDS_LEGACY_MODE = Rule(
    "guardrail-needs-legacy-mode",
    Group.BRIDGE,
    WARNING,
    """A request with a Bedrock guardrail was sent as in `--mode legacy`.

    A guardrail's filters read text, and skip the arguments of a native call. In the legacy format a
    call is text, so it is filtered as before. `--mode native` sends native tools all the same.
    """,
)
EXTRA_CALLS_DROPPED = Rule(
    "extra-calls-dropped",
    Group.BRIDGE,
    WARNING,
    """The model made several calls in one reply, and the program got only the first.

    Most legacy parsers mix up the arguments of two calls. If yours doesn't, pass
    `--parallel-calls`.
    """,
)
CALL_TAG_ESCAPED = Rule(
    "call-tag-escaped",
    Group.BRIDGE,
    WARNING,
    """The model's prose held the tags of a call, which the program got with `&lt;` for `<`.

    The call was in code, an example or thinking, named no defined tool, or came with a native
    call. A legacy parser would run it. Many parsers also take an argument from the first tag of its
    name, wherever in the reply that is.
    """,
)
OTHER_ACCESS_KEY = Rule(
    "other-access-key",
    Group.BRIDGE,
    WARNING,
    """The proxy signs with another AWS access key than the program did.

    Bedrock's signature covers the body, so the proxy signs again with the credentials of its own
    environment. Their account is billed, and their permissions apply.
    """,
)
UPSTREAM_ERROR = Rule(
    "upstream-error",
    Group.BRIDGE,
    WARNING,
    """The upstream answered with an error, which the program got as it was.

    The proxy never retries. That is left to the program's SDK.
    """,
)
UPSTREAM_FAILED = Rule(
    "upstream-failed",
    Group.BRIDGE,
    WARNING,
    """The upstream could not be reached, timed out, or sent something that is not a reply.

    The program gets a 502 or a 504, or an error event if its stream has begun. A redirect counts
    too, since following it would send the program's key to another host.
    """,
)
MODEL_REFUSED = Rule(
    "model-refused",
    Group.BRIDGE,
    ERROR,
    """The model refused to answer, or stopped for a reason that old programs don't know.

    An old program would take the partial text for an answer, so it gets an error. A prompt that asks
    for written-out reasoning, as in a scratchpad, can be the cause.
    """,
)
PREFILL_NOT_CONTINUED = Rule(
    "prefill-not-continued",
    Group.BRIDGE,
    ERROR,
    """A prefill opens a brace, a bracket, a tag or a fence, and the reply lacks that structure.

    The model takes no prefill, so it was asked to begin with that text. The program would join its
    prefill to text that does not continue it, so it gets an error. So it does if the structure
    may be an example, a mention or a later item, or if dropping its fence would drop other text. A
    call written as text outside the structure is an error too.
    """,
)
INVENTED_RESULT = Rule(
    "invented-result",
    Group.BRIDGE,
    ERROR,
    """The model wrote a call as text, and went on to write its result too.

    No tool ran, so whatever the reply concludes from that result is made up. An old program would
    take it for an answer, so it gets an error.
    """,
)
THINKING_NOT_ACCEPTED = Rule(
    "thinking-not-accepted",
    Group.BRIDGE,
    ERROR,
    """`--set` gives a `thinking.type` that the model refuses.

    The newest models always think. To make them think less, set `output_config` to
    `{"effort": "low"}`.
    """,
)
UNWRITABLE_CALL = Rule(
    "unwritable-call",
    Group.BRIDGE,
    ERROR,
    """The model made a call that the legacy format can't carry.

    Values are not escaped, so one that holds a tag of the format, an argument's tag or one of the
    program's stop sequences would be read as another call than the one that was made.
    """,
)
REQUEST_REFUSED = Rule(
    "request-refused",
    Group.BRIDGE,
    ERROR,
    """The proxy refused a request for security reasons.

    It takes no request from a web page, and no body over 32 MB. It signs for Bedrock only under its
    secret path, and only for a region that botocore knows.
    """,
)
CANNOT_SIGN = Rule(
    "cannot-sign",
    Group.BRIDGE,
    ERROR,
    """The proxy lacks what it needs to send a request to Bedrock.

    That is botocore, from the `bedrock` extra, a region, AWS credentials, and AWS settings that
    botocore accepts, all in the proxy's own environment.
    """,
)
NOT_RECORDED = Rule(
    "not-recorded",
    Group.BRIDGE,
    ERROR,
    """The recording has no answer to a request.

    `--replay` matches the request exactly as the program sent it, so a date or a random value in a
    prompt or a result makes it another request.
    """,
)
INVALID_RECORDING = Rule(
    "invalid-recording",
    Group.BRIDGE,
    ERROR,
    """A file is not a recording that this release can read.

    A recording is JSON Lines, as `--record` writes it. A line truncated by a killed process is skipped.
    """,
)
RECORDING_FAILED = Rule(
    "recording-failed",
    Group.BRIDGE,
    ERROR,
    """An exchange could not be added to the recording.

    The program still gets its reply, and the file keeps its earlier lines intact.
    """,
)
PROXY_FAILED = Rule(
    "proxy-failed",
    Group.BRIDGE,
    ERROR,
    """The proxy had an internal error.

    The program gets a 500 for that request, and the proxy goes on serving.
    """,
)
NOT_CONVERTIBLE = Rule(
    "not-convertible",
    Group.BRIDGE,
    ERROR,
    """A request can't be converted to native tool use.

    The findings before this one say why. The bridge refuses what `convert` refuses.
    """,
)
