"""Rules for source code and notebooks."""

from migrate.findings.rule import ERROR, NOTE, WARNING, Group, Rule

RECORD_REMEDY = (
    "Record what the program sends, with `tool-migrate run --model MODEL --record traffic.jsonl "
    "-- COMMAND`, and convert that file."
)

LEGACY_TAG_IN_CODE = Rule(
    "legacy-tag-in-code",
    Group.MIGRATION,
    ERROR,
    """A program parses or builds legacy blocks.

    Read `name`, `input` and `id` from each `tool_use` block of the reply, and answer with
    `tool_result` blocks.

    Bad:
        calls = reply.split("<function_calls>")[1]
    Good:
        calls = [block for block in reply.content if block.type == "tool_use"]
    """,
)
LEGACY_RUNTIME = Rule(
    "legacy-runtime",
    Group.MIGRATION,
    ERROR,
    """A program runs its tools with the old `tool_use_package`.

    That package writes and parses the legacy format for it. `convert --only tools` gives the
    program's tools as JSON. Pass them as `tools=`, and run the calls in a loop of your own.
    """,
)
LEGACY_FRAMEWORK = Rule(
    "legacy-framework",
    Group.MIGRATION,
    ERROR,
    """A program uses a framework's class or function for XML tool calls.

    The framework writes and parses the tags, so the program itself may have none. The finding names
    the replacement that uses native tools.

    Bad:
        model = ChatAnthropicTools(model=name).bind_tools(tools)
    Good:
        model = ChatAnthropic(model=name).bind_tools(tools)
    """,
)
OLD_FRAMEWORK = Rule(
    "old-framework",
    Group.MIGRATION,
    WARNING,
    """A program uses a framework's class that made XML tool calls in its early releases.

    Later releases use native tools under the same name, so check the installed version.
    """,
)
MISSING_TOOLS = Rule(
    "missing-tools",
    Group.MIGRATION,
    WARNING,
    """A call takes its prompt from a file with tools, and doesn't pass `tools=`.

    The file either still has legacy definitions, or has been converted and has a `.tools.json`
    beside it. Once the definitions are out of the prompt, such a call has no tools at all.
    """,
)
UNREADABLE_CODE = Rule(
    "unreadable-code",
    Group.LEGACY,
    WARNING,
    """A program has a definition that can't be read without running it.

    A string is read by its own language's rules or not at all, so that no tool is guessed at.
    `tool-migrate run --record FILE` runs the program and records the tools that it really sends.
    """,
)
UNPARSED_PYTHON = Rule(
    "unparsed-python",
    Group.LEGACY,
    NOTE,
    """Python code was read only in part, because it could not be parsed.

    It has syntax that the running Python lacks. Its strings are read, and so are the calls of the
    model in those top-level statements that parse. Names in strings are not filled in, and literal
    requests are not checked.
    """,
)
LEGACY_IN_OUTPUT = Rule(
    "legacy-in-output",
    Group.MIGRATION,
    NOTE,
    """A notebook has legacy text in the saved output of a cell.

    An output is never sent to a model. Run the cell again after the migration, or clear it.
    """,
)
UNKNOWN_PROMPT = Rule(
    "unknown-prompt",
    Group.CONVERT,
    ERROR,
    """The string that is named, as in `app.py:PROMPT`, is missing or only partly known.

    Programs are never run, so all of the string must follow from literals in that file.
    """,
    is_fatal=True,
)
PARTIAL_PROMPT = Rule(
    "partial-prompt",
    Group.CONVERT,
    NOTE,
    """Only a program's tools are given, because its whole prompt is not known.

    A request that lacked some of the prompt's rules would look complete. In Python, name the
    string, as in `app.py:PROMPT`. Otherwise `tool-migrate run --record FILE` records the prompt.
    """,
)

# The work that `convert` leaves in a program: one rule for each task.
PROMPT_TO_CHANGE = Rule(
    "prompt-to-change",
    Group.CONVERT,
    NOTE,
    """Take the definitions and call instructions out of the prompt.

    The API gives the model both from `tools`. Keep your own rules, and put example calls in words.
    """,
)
REQUEST_TO_CHANGE = Rule(
    "request-to-change",
    Group.CONVERT,
    NOTE,
    """Call the Messages API with `tools=`, a current model, and no legacy stop sequence.

    Remove sampling settings and prefills too. To force a call, use `tool_choice`.
    """,
)
PARSER_TO_CHANGE = Rule(
    "parser-to-change",
    Group.CONVERT,
    NOTE,
    """Read `name`, `input` and `id` from the reply's `tool_use` blocks.

    Arguments arrive with their types, so no casts are needed. A reply may have several calls, and
    its first block may not be text.
    """,
)
RESULTS_TO_CHANGE = Rule(
    "results-to-change",
    Group.CONVERT,
    NOTE,
    """Send each result as a `tool_result` block with its call's id.

    The results of one reply go first in the next user turn. A failure has `"is_error": true`.
    """,
)
LOOP_TO_CHANGE = Rule(
    "loop-to-change",
    Group.CONVERT,
    NOTE,
    """Loop while `stop_reason` is `"tool_use"`, and append each reply as it is.

    There is no closing tag to add back. The reply's content blocks are the assistant's turn.
    """,
)
