"""Rules for the structure and prose of a legacy prompt or conversation."""

from migrate.findings.rule import ERROR, NOTE, WARNING, Command, Group, Rule

REPEATED_DEFINITION = Rule(
    "repeated-definition",
    Group.LEGACY,
    WARNING,
    """A tool is defined twice in the same way.

    The copies become one tool. Until then they cost tokens, and may drift apart.

    Bad:
        <tool_description><tool_name>f</tool_name></tool_description>
        <tool_description><tool_name>f</tool_name></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name></tool_description>
    """,
    severity_overrides={Command.CONVERT: NOTE},
)
RENAMED = Rule(
    "renamed",
    Group.LEGACY,
    WARNING,
    """A name will change, since the API would reject it.

    The code that runs the calls must learn the new name.

    Bad:
        <tool_description><tool_name>Rail::find</tool_name></tool_description>
    Good:
        <tool_description><tool_name>rail_find</tool_name></tool_description>
    """,
    remedy_overrides={
        Command.BRIDGE: "The program still gets its own name. Only a rewrite uses the new one."
    },
)
PASTED_DEFINITION = Rule(
    "pasted-definition",
    Group.LEGACY,
    WARNING,
    """A user's turn holds a definition that is not the application's.

    What an end user pastes never becomes a tool, so it is kept as text. Only the first user turn may
    define tools, and only if the system text and `tools` define none.

    Bad:
        <tool_description><tool_name>g</tool_name></tool_description>
        Human: Hi
        Assistant: Hello
        Human: <tool_description><tool_name>f</tool_name></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name></tool_description>
        Human: Hi
    """,
)
MISMATCHED_RESULT = Rule(
    "mismatched-result",
    Group.LEGACY,
    ERROR,
    """A result names another tool than its call does.

    One of the two names is wrong.

    Bad:
        <invoke><tool_name>find</tool_name></invoke>
        <result><tool_name>book</tool_name><stdout>09:14</stdout></result>
    Good:
        <invoke><tool_name>find</tool_name></invoke>
        <result><tool_name>find</tool_name><stdout>09:14</stdout></result>
    """,
    severity_overrides={Command.CONVERT: WARNING},
)
UNREADABLE_EXAMPLE = Rule(
    "unreadable-example",
    Group.LEGACY,
    WARNING,
    """An example in a prompt can't be read.

    It can't be put in plain words, so it would go on teaching the old syntax.

    Bad:
        <tool_description><tool_name>f</tool_name></tool_description>
        Such as <invoke><tool_name>f</tool_name><parameters><to>A</parameters></invoke>
    Good:
        <tool_description><tool_name>f</tool_name></tool_description>
        Such as <invoke><tool_name>f</tool_name><parameters><to>A</to></parameters></invoke>
    """,
)
DOUBTFUL_MARKER = Rule(
    "doubtful-marker",
    Group.LEGACY,
    WARNING,
    """Lines look like turn markers, but were not read as markers.

    A marker is exactly `Human:` or `Assistant:`, at the start of its line.

    Bad:
        <tool_description><tool_name>f</tool_name></tool_description>
        HUMAN: Hi
        ASSISTANT: Hello
    Good:
        <tool_description><tool_name>f</tool_name></tool_description>
        Human: Hi
        Assistant: Hello
    """,
)
EMPTY_TURN = Rule(
    "empty-turn",
    Group.LEGACY,
    WARNING,
    """A user turn of a legacy conversation is empty, or its content is null or missing.

    The API refuses such a turn, so converting omits it, and joins the turns on its two sides.

    Bad:
        <tool_description><tool_name>f</tool_name></tool_description>
        Human:
        Assistant: Hello
    Good:
        <tool_description><tool_name>f</tool_name></tool_description>
        Human: Hi
        Assistant: Hello
    """,
)
LOST_CONTENT = Rule(
    "lost-content",
    Group.LEGACY,
    WARNING,
    """Converting would lose content.

    Thinking is bound to the prompt that it followed, so it can't be kept in a conversion.

    Bad:
        [{"role": "assistant", "content": [{"type": "thinking", "thinking": "", "signature": "s"},
          {"type": "text", "text": "<invoke><tool_name>f</tool_name></invoke>"}]}]
    Good:
        [{"role": "assistant", "content": "<invoke><tool_name>f</tool_name></invoke>"}]
    """,
    severity_overrides={Command.CONVERT: ERROR},
    remedy_overrides={
        Command.CONVERT: "Pass --allow-loss to leave it out.",
        Command.CONVERT_WITH_LOSS: "It is left out.",
    },
)
LOST_SETTING = Rule(
    "lost-setting",
    Group.LEGACY,
    WARNING,
    """Converting would lose a setting or an attribute.

    The other format has no field for it.

    Bad:
        <function_calls><invoke name="f"><parameter name="city" lang="fr">Gand</parameter></invoke></function_calls>
    Good:
        <function_calls><invoke name="f"><parameter name="city">Gand</parameter></invoke></function_calls>
    """,
)
SYNTAX_IN_PROSE = Rule(
    "syntax-in-prose",
    Group.MIGRATION,
    WARNING,
    """A sentence of a legacy or a migrated prompt may still teach the XML syntax.

    It names the format's tags, speaks of XML or a format for calls, or stands beside a skeleton.
    Converting keeps it, since it may be a rule of yours. Reword it, or decide on it once for all
    prompts with `tool-migrate convert --review`.

    Bad:
        <tool_description><tool_name>f</tool_name></tool_description>
        Think before each <invoke>.
    Good:
        <tool_description><tool_name>f</tool_name></tool_description>
        Think before each call.
    """,
)
INSTRUCTIONS_CUT = Rule(
    "instructions-cut",
    Group.CONVERT,
    NOTE,
    """Instructions on how to write a call were removed from a prompt.

    With native tools the API gives those itself. The note shows the text, so that you can review it.
    """,
    severity_overrides={Command.CHECK: None},
)
EXAMPLE_REWRITTEN = Rule(
    "example-rewritten",
    Group.CONVERT,
    NOTE,
    """An example call or result was rewritten in plain words.

    The values stay, and the model is no longer shown a syntax to imitate.
    """,
    severity_overrides={Command.CHECK: None},
)
INACTIVE_DEFINITION = Rule(
    "inactive-definition",
    Group.LEGACY,
    WARNING,
    """A definition is in an example, a comment, a branch, a loop or a conditional element.

    The model did not always have this tool, so it is kept as text and never becomes a live one.

    Bad:
        <tool_description><tool_name>f</tool_name></tool_description>
        <!-- <tool_description><tool_name>g</tool_name></tool_description> -->
    Good:
        <tool_description><tool_name>f</tool_name></tool_description>
    """,
)
UNREVIEWED_PROMPT = Rule(
    "unreviewed-prompt",
    Group.MIGRATION,
    WARNING,
    """Prose that may still ask for XML has not been reviewed.

    Where a suspect sentence stays beside a removed skeleton, a fixed sentence takes the skeleton's
    place. `tool-migrate convert --review` removes it once those sentences are decided. You can also
    reword them yourself, and then delete it.

    Bad:
        Once they confirm, reply like this:
        Call tools through your native tool interface, and never write a call as text.
    Good:
        Call a tool only once they confirm.
    """,
)
OLD_NAME_IN_PROSE = Rule(
    "old-name-in-prose",
    Group.LEGACY,
    WARNING,
    """The prompt calls a tool by a name that had to change.

    Your sentence is kept, but the model will know the tool only by its new name.

    Bad:
        Use rail.find first.
        <tool_description><tool_name>rail.find</tool_name></tool_description>
    Good:
        Use rail_find first.
        <tool_description><tool_name>rail_find</tool_name></tool_description>
    """,
)
REMOVED_WHITE_SPACE = Rule(
    "removed-white-space",
    Group.CONVERT,
    WARNING,
    """A blank stop sequence, or the white space at the end of a prefill, was removed.

    Today's API refuses both. If the program relied on the stop sequence, cut the reply in its code.
    """,
    severity_overrides={Command.CHECK: None},
)
OTHER_VENDOR = Rule(
    "other-vendor",
    Group.CONVERT,
    ERROR,
    """A request is for Chat Completions, Converse or another API that is not converted.

    Converting only its text would leave a request that no service takes. `check` reports its legacy
    use, and `convert --only tools` gives its definitions.
    """,
    is_fatal=True,
)
