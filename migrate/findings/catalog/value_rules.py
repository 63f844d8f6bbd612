"""Bridge rules for the format in which a program parses arrays and objects."""

from migrate.findings.rule import ERROR, NOTE, WARNING, Group, Rule

LIBRARY_RECOGNIZED = Rule(
    "library-recognized",
    Group.BRIDGE,
    NOTE,
    """Values are written for the parser of a known library.

    The bridge recognizes instructor and Mirascope by their prompts. `tool_use_package` and
    LangChain's `ChatAnthropicTools` use the documented prompt, so `--values` has to name them.
    """,
)
VALUE_FORM_NOT_SHOWN = Rule(
    "value-form-not-shown",
    Group.BRIDGE,
    WARNING,
    """A tool takes an array or an object, and the request doesn't show how the program reads one.

    A reply with such a value will be an error. Name the form with `--values`, or with `values=` in
    `migrate.bridged`.
    """,
)
UNKNOWN_VALUE_FORM = Rule(
    "unknown-value-form",
    Group.BRIDGE,
    ERROR,
    """The model's call has a value, and the form in which the program reads it is unknown.

    Parsers expect arrays as JSON, Python literals, child elements or a repeated tag, and many read
    another form as an empty list or as one string. A prompt that LangChain or `tool_use_package`
    could have rendered also leaves open how to write some text, null and false. Name the form or
    the library with `--values`, or with `values=` in `migrate.bridged`.
    """,
)
