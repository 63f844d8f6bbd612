"""Rules for remaining uses of the legacy format."""

from migrate.findings.rule import ERROR, NOTE, WARNING, Command, Group, Rule

MIXED_FORMATS = Rule(
    "mixed-formats",
    Group.LEGACY,
    ERROR,
    """A request has native tools, and a prompt that teaches the XML format too.

    The model may answer in XML, which the code that reads native calls never sees.

    Bad:
        {"system": "<invoke><tool_name>$TOOL_NAME</tool_name></invoke>",
         "tools": [{"name": "f", "input_schema": {"type": "object"}}]}
    Good:
        {"tools": [{"name": "f", "input_schema": {"type": "object"}}]}
    """,
)
LEGACY_DEFINITION = Rule(
    "legacy-definition",
    Group.MIGRATION,
    ERROR,
    """A tool is defined in the legacy format.

    Pass it in the request's `tools` instead.

    Bad:
        <tool_description><tool_name>f</tool_name></tool_description>
    Good:
        {"tools": [{"name": "f", "input_schema": {"type": "object"}}]}
    """,
)
LEGACY_INSTRUCTIONS = Rule(
    "legacy-instructions",
    Group.MIGRATION,
    ERROR,
    """A prompt shows the model how to write legacy calls.

    With native tools the API does that itself. Give examples in plain words.

    Bad:
        Write <invoke><tool_name>$TOOL_NAME</tool_name></invoke> to call a tool.
    Good:
        Look the time up before you answer.
    """,
)
LEGACY_CALL = Rule(
    "legacy-call",
    Group.MIGRATION,
    ERROR,
    """A conversation has a call in the legacy format.

    A native call is a `tool_use` block.

    Bad:
        <function_calls><invoke><tool_name>f</tool_name></invoke></function_calls>
    Good:
        {"type": "tool_use", "id": "a", "name": "f", "input": {}}
    """,
)
LEGACY_RESULT = Rule(
    "legacy-result",
    Group.MIGRATION,
    ERROR,
    """A conversation has a result in the legacy format.

    A native result is a `tool_result` block, first in the next user turn.

    Bad:
        <function_results><error>Timed out.</error></function_results>
    Good:
        {"type": "tool_result", "tool_use_id": "a", "content": "Timed out.", "is_error": true}
    """,
)
LEGACY_STOP_SEQUENCE = Rule(
    "legacy-stop-sequence",
    Group.MIGRATION,
    ERROR,
    """A request or a program stops the model at the end of a legacy call.

    A native call ends the reply by itself, with `stop_reason` `"tool_use"`.

    Bad:
        {"messages": [{"role": "user", "content": "Hi"}], "stop_sequences": ["</function_calls>"]}
    Good:
        {"messages": [{"role": "user", "content": "Hi"}]}
    """,
)
TEXT_COMPLETIONS = Rule(
    "text-completions",
    Group.MIGRATION,
    ERROR,
    r"""A request or a program uses the Text Completions API.

    It has no native tool use, and today's SDK doesn't offer it.

    Bad:
        {"prompt": "\n\nHuman: Hi\n\nAssistant:", "max_tokens_to_sample": 99}
    Good:
        {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 99}
    """,
)
RETIRED_MODEL = Rule(
    "retired-model",
    Group.MIGRATION,
    WARNING,
    """A request or a program names a retired model.

    The API no longer serves it, though a cloud provider may.

    Bad:
        {"model": "claude-2.1", "system": "<tool_description><tool_name>f</tool_name></tool_description>"}
    Good:
        {"model": "claude-sonnet-5-6", "tools": [{"name": "f", "input_schema": {"type": "object"}}]}
    """,
    severity_overrides={Command.VERIFY: ERROR},
)
SAMPLING_SETTING = Rule(
    "sampling-setting",
    Group.MIGRATION,
    WARNING,
    """A request or a program has a sampling setting.

    Today's API refuses `temperature`, `top_p` and `top_k`.

    Bad:
        {"temperature": 0, "system": "<tool_description><tool_name>f</tool_name></tool_description>"}
    Good:
        {"tools": [{"name": "f", "input_schema": {"type": "object"}}]}
    """,
    severity_overrides={Command.VERIFY: ERROR},
)
PREFILL = Rule(
    "prefill",
    Group.MIGRATION,
    WARNING,
    r"""The request ends with a prefilled assistant turn.

    Current models refuse that. To get a call, use `tool_choice` or ask for one.

    Bad:
        {"prompt": "\n\nHuman: Hi\n\nAssistant: Well,", "max_tokens_to_sample": 99}
    Good:
        {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 99}
    """,
    severity_overrides={Command.VERIFY: ERROR},
)
MISSING_STOP_SEQUENCE = Rule(
    "missing-stop-sequence",
    Group.LEGACY,
    WARNING,
    """A legacy request doesn't stop at the end of a call.

    The model then goes on, and makes up the results.

    Bad:
        {"system": "<tool_description><tool_name>f</tool_name></tool_description>",
         "messages": [{"role": "user", "content": "Hi"}]}
    Good:
        {"system": "<tool_description><tool_name>f</tool_name></tool_description>",
         "messages": [{"role": "user", "content": "Hi"}], "stop_sequences": ["</function_calls>"]}
    """,
)
XML_SCHEMA = Rule(
    "xml-schema",
    Group.LEGACY,
    WARNING,
    """A real XML document is not well formed, or is not valid under `legacy.xsd`.

    A text that starts with an XML declaration is likely to be read by an XML parser.

    Bad:
        <?xml version="1.0"?>
        <tool_description><tool_name>f</tool_name><returns>A time.</returns></tool_description>
    Good:
        <?xml version="1.0"?>
        <tool_description><tool_name>f</tool_name></tool_description>
    """,
)
OTHER_DIALECT = Rule(
    "other-dialect",
    Group.LEGACY,
    NOTE,
    """A text has tool calls in another model's dialect, which is not converted.

    The dialects of Hermes, Qwen and OpenHands, and LangChain's XML agent are recognised. Each is
    reported once for a text or a request.

    Bad:
        <tool_call>{"name": "find", "arguments": {}}</tool_call>
    Good:
        {"type": "tool_use", "id": "a", "name": "find", "input": {}}
    """,
)

# Causes and remedies that the checks of requests and of source code share.
STOP_SEQUENCE_MESSAGE = (
    "this stop sequence belongs to the legacy format",
    'Remove it, and test for stop_reason == "tool_use".',
)
TEXT_COMPLETIONS_MESSAGE = (
    "this uses the Text Completions API",
    "Use messages.create, with system, messages and max_tokens.",
)
RESULT_REMEDY = "Send a tool_result block with the call's id."
