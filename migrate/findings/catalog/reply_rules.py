"""Rules for model replies."""

from migrate.findings.rule import ERROR, NOTE, WARNING, Command, Group, Rule

IMAGINED_RESULTS = Rule(
    "imagined-results",
    Group.REPLY,
    WARNING,
    """The model wrote the results of its calls itself.

    The reply is dropped from there on. Pass the closing tag of a block of calls as a stop sequence.
    """,
)
ECHOED_DEFINITION = Rule(
    "echoed-definition",
    Group.REPLY,
    WARNING,
    """The model wrote a definition in place of a call.

    It stays in the reply's text. An example call in the prompt usually helps.
    """,
)
LEAKED_CALL = Rule(
    "leaked-call",
    Group.NATIVE,
    ERROR,
    """A model with native tools wrote its call as XML text, so no tool ran.

    A leak that stays in the history leads to more of them. Pass each reply through
    `Toolset.recover`, or run the program with `tool-migrate run --recover`. `recover` gives this
    finding as a warning, with the reason, for a call that it leaves as text.

    In `check` it is only a warning for a call inside a sentence or unclosed code, and for call
    markup inside the input of a `tool_use` block. It is a note for a call that is quoted.

    Bad:
        {"tools": [{"name": "f", "description": "Finds.", "input_schema": {"type": "object"}}],
         "messages": [{"role": "user", "content": "Go."},
                      {"role": "assistant", "content": "<invoke name='f'></invoke>"},
                      {"role": "user", "content": "Well?"}]}
    Good:
        {"type": "tool_use", "id": "a", "name": "f", "input": {}}
    """,
    severity_overrides={Command.REPLY: WARNING},
)
# The same rule at each severity, for evidence of a leak that is more or less certain.
LEAK_RULES = {"error": LEAKED_CALL} | {
    str(severity): Rule(
        LEAKED_CALL.name,
        LEAKED_CALL.group,
        severity,
        LEAKED_CALL.documentation,
        severity_overrides={Command.REPLY: WARNING},
    )
    for severity in (WARNING, NOTE)
}
RECOVERED_CALL = Rule(
    "recovered-call",
    Group.REPLY,
    NOTE,
    """A call that the model wrote as XML text was made a `tool_use` block.

    Nothing needs doing. If it happens often, look for XML calls in the prompt and the history.
    """,
)
