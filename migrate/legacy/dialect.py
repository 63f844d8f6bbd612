"""The tags, turn markers and stop sequences of the legacy format.

The scanner, prefilter, escaping and writers are built from these tables, so a synonym is added only
here. Tags are listed in lower case and matched case-insensitively.
"""

import re
from collections.abc import Iterable

from migrate.model import Json
from migrate.text.patterns import compile_lazily

# An optional namespace prefix. Models sometimes write one on the opening tag only.
NAMESPACE = r"(?:[A-Za-z_][\w.-]{0,40}:|)"


def build_alternation(words: Iterable[str]) -> str:
    """Return a regular expression without capturing groups that matches any of `words`."""
    words_by_length = sorted(set(words), key=lambda word: (-len(word), word))
    return f"(?:{'|'.join(map(re.escape, words_by_length))})"


class Tags(tuple[str, ...]):
    """The synonyms of one element's tag. All are parsed, and the first is serialized."""

    def __new__(cls, names: str) -> Tags:
        return super().__new__(cls, dict.fromkeys(names.split()))

    def __init__(self, names: str) -> None:
        self.name = self[0]
        self.open, self.close = f"<{self.name}>", f"</{self.name}>"

    def __or__(self, other: Tags) -> Tags:
        return Tags(" ".join((*self, *other)))

    def __getnewargs__(self) -> tuple[str]:
        return (" ".join(self),)

    @property
    def pattern(self) -> str:
        """A regular expression for any of the names."""
        return build_alternation(self)

    @property
    def open_pattern(self) -> str:
        """A regular expression for an opening tag with no attributes, in any namespace."""
        return rf"<{NAMESPACE}{self.pattern}\s*>"

    @property
    def close_pattern(self) -> str:
        """A regular expression for a closing tag, in any namespace."""
        return rf"</{NAMESPACE}{self.pattern}\s*>"


def _map_to_canonical_tags(*fields: Tags) -> dict[str, str]:
    return {synonym: field.name for field in fields for synonym in field}


# Calls.
SHARED_CALLS = Tags("tool_calls")  # Other vendors use this wrapper too.
CALLS = Tags("function_calls function_call") | SHARED_CALLS
CALL = Tags("invoke tool_call")
TOOL_NAME = Tags("tool_name")
CALL_ID = Tags("tool_id tool_use_id")
ARGUMENTS = Tags("parameters arguments")
ARGUMENT = Tags("parameter")  # Its name is in an attribute or a child element.
ITEM = Tags("item value")
VALUE = Tags("value")  # After a name or a type.

# Results.
RESULTS = Tags("function_results")
RESULT = Tags("result function_result")
OUTPUT = Tags("stdout json")
PLAIN_OUTPUT = Tags("output result content")  # Generic tags, which count only after a name.
ERROR = Tags("error system")
ERROR_OUTPUT = Tags("stderr")
COMMON_RESULTS = Tags("results")  # Common in other XML, so never treated as a misspelling.

# Definitions.
TOOL_SET = Tags("tool_set")  # A wrapper that may also hold system text.
TOOL_SET_INSTRUCTIONS = Tags("instructions")
DEFINITIONS = Tags("tools functions tool_list tool_descriptions tool_definitions") | TOOL_SET
DEFINITION = Tags("tool_description")
JSON_DEFINITIONS = Tags("functions tools")
JSON_DEFINITION = Tags("function tool")
# How the JSON starts: bare, in CDATA, in a code fence, or in a list.
JSON_START = r"\s*(?:(?:<!\[CDATA\[|```\w*|\[)\s*|)\{"
JSON_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
NAME = Tags("name")
DESCRIPTION = Tags("description tool_description tool_usage function_description")
PARAMETERS = Tags("parameters properties input_schema arguments tool_parameters params")
REQUIRED_GROUP = Tags("required_parameters required_params")
PARAMETER_GROUPS = REQUIRED_GROUP | Tags("optional_parameters optional_params")
PROPERTY = Tags("property")
PARAMETER = Tags("parameter param argument") | PROPERTY
ARRAY_PARAMETER = Tags("array_parameter")  # An array, whose item is the parameter inside it.
SHARED_SCHEMAS = Tags("definitions definition")
JSON_SCHEMA = Tags("json_schema")
INPUT_EXAMPLES = Tags("input_examples")
# Tag prefixes of notes on a tool's return value, and the tags that are stripped from a note.
RETURNS = Tags("return output")
NOTE_WRAPPERS = Tags("output description error name option")
# The text of an empty parameter list.
NONE_PHRASE = compile_lazily(r"(?i)(?:none|null|n/?a|no \w+|\[\]|\{\}|无|なし)?[.。]?")

# The fields of a parameter.
PARAMETER_NAME = Tags("name parameter_name param_name")
TYPE = Tags("type data_type datatype parameter_type value_type")
PARAMETER_DESCRIPTION = Tags("description desc parameter_description")
REQUIRED = Tags("required is_required")
OPTIONAL = Tags("optional is_optional")
OPTIONS = Tags("options")  # The members of a union, or choices.
ENUM = Tags("enum values choices allowed_values") | OPTIONS
OPTION = Tags("option")
CONST = Tags("value const")
DEFAULT = Tags("default default_value")
ITEMS = Tags("items element_type item_type array_item_type")
PROPERTIES = Tags("properties parameters")
ENTRY = Tags("entry")
ENTRY_KEY = Tags("key")
REFERENCE = Tags("reference")

# The earlier dialect, which writes a call as an expression.
EARLIER_DEFINITION = Tags("function")
EARLIER_NAME = Tags("function_name")
EARLIER_CALL = Tags("function_call")
EARLIER_RESULT = Tags("function_result")
REQUIRED_ARGUMENT = Tags("required_argument")
OPTIONAL_ARGUMENT = Tags("optional_argument")
ARGUMENT_LINES = REQUIRED_ARGUMENT | OPTIONAL_ARGUMENT
EXAMPLE_CALL = Tags("example_call")

# Other vendors' dialects, which are reported but not converted.
HERMES_CALL = Tags("tool_call")
QWEN_CALL = Tags("function")
QWEN_ARGUMENT = Tags("parameter")
LANGCHAIN_TOOL = Tags("tool")
LANGCHAIN_INPUT = Tags("tool_input")

# Elements that quote their content: a call inside one is not executed.
EXAMPLE = Tags("example")
THINKING = Tags("thinking think scratchpad")

# Root elements that mark a text as a prompt or a reply, as opposed to XML data.
PROMPT_ROOTS = (
    Tags("prompt system_prompt instructions examples response answer conversation transcript")
    | EXAMPLE
    | THINKING
)

# The escape: with this attribute an element holds a JSON literal. `TEXT` carries it for prose.
JSON_ATTRIBUTE = 'json="true"'
TEXT = Tags("text")

# Some prompts force a call with this. It is only ever reported.
TOOL_CHOICE = Tags("tool_choice")

# The tags that can contain a definition, in any dialect.
ANY_DEFINITION = DEFINITION | EARLIER_DEFINITION | JSON_DEFINITION
# The tags that can start a block.
BLOCKS = CALLS | CALL | RESULTS | EARLIER_RESULT | DEFINITION
# Prefixes of the block tags, which identify a truncated or misspelled tag.
BLOCK_STEMS = Tags(" ".join(tag.partition("_")[0] for tag in BLOCKS if "_" in tag))
# Every tag at which the scanner may start a node, except misspellings.
NODE_STARTS = BLOCKS | RESULT | ANY_DEFINITION | TEXT
# The tags that do not occur in ordinary prose.
DISTINCTIVE = BLOCKS | TOOL_NAME | EARLIER_NAME | TOOL_CHOICE
ANY_NAME = TOOL_NAME | NAME | EARLIER_NAME

TOOL_FIELDS = _map_to_canonical_tags(
    TOOL_NAME | NAME | EARLIER_NAME,
    *(DESCRIPTION, PARAMETERS, REQUIRED, SHARED_SCHEMAS, JSON_SCHEMA, INPUT_EXAMPLES),
)
PARAMETER_FIELDS = _map_to_canonical_tags(
    *(PARAMETER_NAME, TYPE, PARAMETER_DESCRIPTION, REQUIRED, OPTIONAL, ENUM, CONST, DEFAULT),
    *(ITEMS, PROPERTIES, ENTRY, REFERENCE, JSON_SCHEMA),
)
# JSON Schema keywords that are serialized as a separate element with a JSON value.
BOUNDS = {
    keyword.lower(): keyword
    for keyword in (
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
        *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
    )
}
# The elements of a definition that may have children.
CONTAINERS: frozenset[str] = frozenset().union(
    *(PARAMETER, ARRAY_PARAMETER, PARAMETERS, PARAMETER_GROUPS, SHARED_SCHEMAS),
    *(ITEMS, ITEM, ENUM, OPTION, ENTRY, ENTRY_KEY),
)

# Turn markers: a word and a colon at the start of a line.
MARKERS = {"user": "Human:", "assistant": "Assistant:"}
ROLES = {"Human": "user", "Assistant": "assistant"}
# These are markers only if the caller of the scanner enables them.
OPTIONAL_ROLES = {"User": "user"}
MARKER_WORD = build_alternation(ROLES)

STOP_SEQUENCE = CALLS.close
# Programs stop at a complete or partial tag, and some at hallucinated results.
_CALL_STOP = compile_lazily(
    rf"{(EARLIER_CALL | EARLIER_RESULT | RESULTS).pattern}|{(CALLS | CALL).close_pattern}"
)
TRAILING_CALL_END = compile_lazily(rf"(?i){(CALLS | CALL).close_pattern}\Z")
_TURN_STOP = compile_lazily(rf"\s*{MARKER_WORD}:?\s*")

# Programs on the legacy reference runtime contain no tags, only its package name and roles.
RUNTIME_PACKAGE = "tool_use_package"
BUILDER_ROLES = {"tool_inputs": "assistant", "tool_outputs": "user"}


def is_call_stop(stop: Json) -> bool:
    """Return whether the stop sequence `stop` ends a reply after a call."""
    return stop == STOP_SEQUENCE or (isinstance(stop, str) and bool(_CALL_STOP.search(stop)))


def is_legacy_stop(stop: Json) -> bool:
    """Return whether the stop sequence `stop` matches a call's end or a turn marker."""
    return is_call_stop(stop) or (isinstance(stop, str) and bool(_TURN_STOP.fullmatch(stop)))
