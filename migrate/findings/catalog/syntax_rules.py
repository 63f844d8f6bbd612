"""Rules for the syntax of legacy blocks."""

from migrate.findings.rule import ERROR, WARNING, Command, Group, Rule

UNCLOSED_TAG = Rule(
    "unclosed-tag",
    Group.LEGACY,
    ERROR,
    """A tag of a block is never closed.

    The text was cut off, or a closing tag was forgotten. Only a wrapper, and `</invoke>` at the
    end of a reply, may be left open.

    Bad:
        <tool_description><tool_name>f</tool_name><description>Finds.</tool_description>
    Good:
        <tool_description><tool_name>f</tool_name><description>Finds.</description></tool_description>
    """,
)
MISSPELLED_TAG = Rule(
    "misspelled-tag",
    Group.LEGACY,
    ERROR,
    """A tag is nearly one of the format's.

    A parser skips it, so what it holds would be lost.

    Bad:
        <tool_description><tool_name>f</tool_name><paramters></paramters></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name><parameters></parameters></tool_description>
    """,
)
MISSING_NAME = Rule(
    "missing-name",
    Group.LEGACY,
    ERROR,
    """A definition, a parameter or a call has no name.

    Nothing can refer to it, and no name is made up for it.

    Bad:
        <invoke><parameters></parameters></invoke>
    Good:
        <invoke><tool_name>f</tool_name><parameters></parameters></invoke>
    """,
)
MALFORMED_BLOCK = Rule(
    "malformed-block",
    Group.LEGACY,
    ERROR,
    """A block holds something that has no meaning there.

    Examples are text outside the arguments, a second name, a closing tag written twice, and markup
    between two calls.

    Bad:
        <invoke><tool_name>f</tool_name><parameters><to>Ghent</to></to></parameters></invoke>
    Good:
        <invoke><tool_name>f</tool_name><parameters><to>Ghent</to></parameters></invoke>
    """,
)
EARLIER_DIALECT = Rule(
    "earlier-dialect",
    Group.LEGACY,
    ERROR,
    """A block of calls holds no call in a form that is read.

    Some early prompts put the tool's name or its arguments straight into `<function_calls>`.

    Bad:
        <function_calls><find><to>Ghent</to></find></function_calls>
    Good:
        <function_calls><invoke><tool_name>find</tool_name><to>Ghent</to></invoke></function_calls>
    """,
)
DUPLICATE_PARAMETER = Rule(
    "duplicate-parameter",
    Group.LEGACY,
    ERROR,
    """A tool has two different parameters of one name.

    A call could fill only one of them.

    Bad:
        <tool_description><tool_name>f</tool_name>
        <parameters><name>to</name><name>to</name><type>int</type></parameters></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name>
        <parameters><name>to</name><name>via</name></parameters></tool_description>
    """,
)
REPEATED_PARAMETER = Rule(
    "repeated-parameter",
    Group.LEGACY,
    WARNING,
    """A tool has the same parameter twice.

    The copies become one parameter.

    Bad:
        <tool_description><tool_name>f</tool_name>
        <parameters><name>to</name><name>to</name></parameters></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name>
        <parameters><name>to</name></parameters></tool_description>
    """,
)
UNKNOWN_TYPE = Rule(
    "unknown-type",
    Group.LEGACY,
    WARNING,
    """A parameter's type is not known.

    The native schema gets no `type` for it, and the type's name goes into the description.

    Bad:
        <tool_description><tool_name>f</tool_name>
        <parameters><name>to</name><type>Station</type></parameters></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name>
        <parameters><name>to</name><type>string</type></parameters></tool_description>
    """,
)
MISSING_TYPE = Rule(
    "missing-type",
    Group.LEGACY,
    WARNING,
    """A parameter has no type.

    It is taken as a string.

    Bad:
        <tool_description><tool_name>f</tool_name>
        <parameters><name>n</name></parameters></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name>
        <parameters><name>n</name><type>int</type></parameters></tool_description>
    """,
)
DEFAULT_IN_DESCRIPTION = Rule(
    "default-in-description",
    Group.LEGACY,
    WARNING,
    """Only prose says that a parameter has a default.

    Prose is a hint, so the parameter stays required.

    Bad:
        <tool_description><tool_name>f</tool_name><parameters>
        <name>n</name><type>int</type><description>A count (default: 4).</description>
        </parameters></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name><parameters>
        <name>n</name><type>int</type><default>4</default>
        </parameters></tool_description>
    """,
)
UNCLEAR_OPTIONAL = Rule(
    "unclear-optional",
    Group.LEGACY,
    WARNING,
    """It is not clear whether a parameter is optional.

    Its marks conflict, or one of them can't be understood. It is taken as required.

    Bad:
        <tool_description><tool_name>f</tool_name><parameters>
        <name>n</name><type>Optional[int]</type><description>Required.</description>
        </parameters></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name><parameters>
        <name>n</name><type>int</type><required>false</required>
        </parameters></tool_description>
    """,
)
AMBIGUOUS_CHOICES = Rule(
    "ambiguous-choices",
    Group.LEGACY,
    WARNING,
    """A list of choices has commas, and also bars or line breaks.

    It is split at the bars and line breaks, and the commas are taken as part of the values.

    Bad:
        <tool_description><tool_name>f</tool_name><parameters>
        <name>to</name><type>string</type><enum>New York, NY|Paris</enum>
        </parameters></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name><parameters>
        <name>to</name><type>string</type><enum>["New York, NY", "Paris"]</enum>
        </parameters></tool_description>
    """,
)
TEXT_BETWEEN_RESULTS = Rule(
    "text-between-results",
    Group.LEGACY,
    WARNING,
    """A block of results has text outside any result.

    The text becomes a line of the output after it or, at the end of the block, of the last one.

    Bad:
        <function_results>
        (cached)
        <result><tool_name>f</tool_name><stdout>41 kg</stdout></result>
        </function_results>
    Good:
        <function_results>
        <result><tool_name>f</tool_name><stdout>41 kg (cached)</stdout></result>
        </function_results>
    """,
)
TEMPLATE_DEFINITION = Rule(
    "template-definition",
    Group.LEGACY,
    WARNING,
    """A definition is filled in at run time.

    It gives no tool. Print the finished prompt and pipe it to `tool-migrate convert -`.

    Bad:
        <tool_description><tool_name>{name}</tool_name></tool_description>
    Good:
        <tool_description><tool_name>find</tool_name></tool_description>
    """,
)
PLACEHOLDER_IN_DEFINITION = Rule(
    "placeholder-in-definition",
    Group.LEGACY,
    WARNING,
    """A description holds a placeholder.

    Once the tool is JSON, the template no longer fills it in.

    Bad:
        <tool_description><tool_name>f</tool_name>
        <description>Trains in {country}.</description></tool_description>
    Good:
        <tool_description><tool_name>f</tool_name>
        <description>Trains in Belgium.</description></tool_description>
    """,
)
WRONG_TYPE = Rule(
    "wrong-type",
    Group.LEGACY,
    WARNING,
    """An argument's text is not a value of its type.

    It stays text. No value is guessed.

    Bad:
        <tool_description><tool_name>f</tool_name>
        <parameters><name>n</name><type>int</type></parameters></tool_description>
        <invoke><tool_name>f</tool_name><parameters><n>1,000</n></parameters></invoke>
    Good:
        <tool_description><tool_name>f</tool_name>
        <parameters><name>n</name><type>int</type></parameters></tool_description>
        <invoke><tool_name>f</tool_name><parameters><n>1000</n></parameters></invoke>
    """,
    severity_overrides={Command.REPLY: ERROR},
)
REPEATED_ARGUMENT = Rule(
    "repeated-argument",
    Group.LEGACY,
    ERROR,
    """An argument appears twice, with different values.

    Unless it is an array, one of the two would be lost.

    Bad:
        <invoke><tool_name>f</tool_name><parameters><to>A</to><to>B</to></parameters></invoke>
    Good:
        <invoke><tool_name>f</tool_name><parameters><to>A</to></parameters></invoke>
    """,
)
