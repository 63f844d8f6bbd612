"""Rules for tool definitions."""

from migrate.findings.rule import ERROR, WARNING, Command, Group, Rule

TOOL_NAME = Rule(
    "tool-name",
    Group.NATIVE,
    ERROR,
    """A tool's name is not one that the API takes.

    It must be 1 to 128 ASCII letters, digits, underscores or hyphens. A built-in tool has a fixed
    name, such as `bash`.

    Bad:
        {"name": "rail.find", "input_schema": {"type": "object"}}
    Good:
        {"name": "rail_find", "input_schema": {"type": "object"}}
    """,
)
DUPLICATE_TOOL = Rule(
    "duplicate-tool",
    Group.NATIVE,
    ERROR,
    """Two tools have the same name.

    A call picks its tool by name alone, so nothing could tell the two apart.

    Bad:
        [{"name": "find", "input_schema": {"type": "object"}},
         {"name": "find", "input_schema": {"type": "object"}}]
    Good:
        [{"name": "find", "input_schema": {"type": "object"}},
         {"name": "find_at_night", "input_schema": {"type": "object"}}]
    """,
    severity_overrides={Command.CONVERT: WARNING},
)
MISSING_DESCRIPTION = Rule(
    "missing-description",
    Group.NATIVE,
    WARNING,
    """A tool has no description.

    The model chooses a tool mostly by its description.

    Bad:
        {"name": "find", "input_schema": {"type": "object"}}
    Good:
        {"name": "find", "description": "Next departure.", "input_schema": {"type": "object"}}
    """,
)
SCHEMA_ROOT = Rule(
    "schema-root",
    Group.NATIVE,
    ERROR,
    """A tool's `input_schema` is missing, or its root is not a plain object.

    The root must have `"type": "object"`, and no `oneOf`, `anyOf` or `allOf`. Those are allowed
    under a property.

    Bad:
        {"name": "find", "input_schema": {"type": "string"}}
    Good:
        {"name": "find", "input_schema": {"type": "object"}}
    """,
)
INVALID_SCHEMA = Rule(
    "invalid-schema",
    Group.NATIVE,
    ERROR,
    """An `input_schema` is not valid JSON Schema, draft 2020-12.

    The usual cause is a type name from a programming language.

    Bad:
        {"name": "find", "input_schema": {"type": "object", "properties": {"n": {"type": "int"}}}}
    Good:
        {"name": "find",
         "input_schema": {"type": "object", "properties": {"n": {"type": "integer"}}}}
    """,
)
PROPERTY_NAME = Rule(
    "property-name",
    Group.NATIVE,
    ERROR,
    """An argument's name is not one that the API takes.

    It must be 1 to 64 ASCII letters, digits, underscores, dots or hyphens. Nested keys may be
    anything.

    Bad:
        {"name": "list", "input_schema": {"type": "object", "properties": {"page[size]": {}}}}
    Good:
        {"name": "list", "input_schema": {"type": "object", "properties": {"page_size": {}}}}
    """,
)
UNKNOWN_REQUIRED = Rule(
    "unknown-required",
    Group.NATIVE,
    WARNING,
    """`required` names a property that the schema doesn't describe.

    The model must then send an argument that it is told nothing about. The usual cause is a typo.

    Bad:
        {"name": "find",
         "input_schema": {"type": "object", "properties": {"to": {}}, "required": ["too"]}}
    Good:
        {"name": "find",
         "input_schema": {"type": "object", "properties": {"to": {}}, "required": ["to"]}}
    """,
)
UNRESOLVED_REFERENCE = Rule(
    "unresolved-reference",
    Group.NATIVE,
    WARNING,
    """A `$ref` points at nothing in its own schema.

    The model sees only the schema that is sent. A remote reference is never fetched.

    Bad:
        {"name": "find", "input_schema": {"type": "object", "properties": {"a": {"$ref": "#/x"}}}}
    Good:
        {"name": "find", "input_schema": {"type": "object", "$defs": {"x": {"type": "string"}},
         "properties": {"a": {"$ref": "#/$defs/x"}}}}
    """,
)
INVALID_EXAMPLE = Rule(
    "invalid-example",
    Group.NATIVE,
    ERROR,
    """An entry of `input_examples` doesn't satisfy the tool's schema.

    The API checks each one. Server tools and toolsets take no examples.

    Bad:
        {"name": "find", "input_schema": {"type": "object", "required": ["to"]},
         "input_examples": [{}]}
    Good:
        {"name": "find", "input_schema": {"type": "object", "required": ["to"]},
         "input_examples": [{"to": "Ghent"}]}
    """,
)
DEFERRED_TOOL = Rule(
    "deferred-tool",
    Group.NATIVE,
    ERROR,
    """`defer_loading` is used where the API refuses it.

    At least one tool of a request must be loaded at once, and a deferred one can't have
    `cache_control`.

    Bad:
        {"name": "find", "input_schema": {"type": "object"}, "defer_loading": true,
         "cache_control": {"type": "ephemeral"}}
    Good:
        {"name": "find", "input_schema": {"type": "object"}, "defer_loading": true}
    """,
)
STRICT_SCHEMA = Rule(
    "strict-schema",
    Group.NATIVE,
    ERROR,
    """A strict tool's schema goes beyond the subset that the API can enforce.

    Each object needs `"additionalProperties": false`. Recursion, outside references, `oneOf`,
    `not`, bounds on numbers, strings and arrays (but `minItems` of 0 or 1), most formats, and
    patterns with backreferences, lookaround or word boundaries are refused.

    Bad:
        {"name": "find", "strict": true, "input_schema": {"type": "object"}}
    Good:
        {"name": "find", "strict": true,
         "input_schema": {"type": "object", "additionalProperties": false}}
    """,
)
STRICT_LIMIT = Rule(
    "strict-limit",
    Group.NATIVE,
    ERROR,
    """A request's strict tools are over one of the API's limits.

    Models up to 5.5 take 20 strict tools and, across their schemas, 24 optional parameters and 16
    with `anyOf` or a list of types. For any other model, or none, this is `strict-complexity`.

    Bad:
        25 optional parameters in strict tools
    Good:
        the same parameters, with some required or in a tool that is not strict
    """,
)
STRICT_COMPLEXITY = Rule(
    "strict-complexity",
    Group.NATIVE,
    WARNING,
    """A request's strict schemas may be too complex for its model.

    The API has refused schemas that were just within the limits on optional parameters and unions.
    Where the model's limits are not known, this also reports what older models refuse: more than
    their limits, and `"$ref": "#"`.

    Bad:
        24 optional parameters in strict tools
    Good:
        18 or fewer
    """,
)
PROGRAMMATIC_TOOL = Rule(
    "programmatic-tool",
    Group.NATIVE,
    ERROR,
    """A tool that code execution calls has a setting that is not allowed with it.

    It can't be `strict`, and parallel calls can't be disabled.

    Bad:
        {"name": "find", "input_schema": {"type": "object"}, "strict": true,
         "allowed_callers": ["code_execution_20260120"]}
    Good:
        {"name": "find", "input_schema": {"type": "object"},
         "allowed_callers": ["code_execution_20260120"]}
    """,
)
TOOL_TYPE = Rule(
    "tool-type",
    Group.NATIVE,
    ERROR,
    """A Messages request has a tool in the form of Chat Completions.

    A custom tool has `name`, `description` and `input_schema`, and needs no `type`.

    Bad:
        {"model": "claude-sonnet-5-6", "max_tokens": 99,
         "tools": [{"type": "function", "function": {"name": "find"}}]}
    Good:
        {"model": "claude-sonnet-5-6", "max_tokens": 99,
         "tools": [{"name": "find", "input_schema": {"type": "object"}}]}
    """,
)
INVALID_PATTERN = Rule(
    "invalid-pattern",
    Group.NATIVE,
    WARNING,
    """A `pattern` in a schema is not a regular expression.

    Arguments are still checked against the rest of the schema.

    Bad:
        {"name": "find", "input_schema": {"type": "object", "properties": {"to": {"pattern": "("}}}}
    Good:
        {"name": "find", "input_schema": {"type": "object", "properties": {"to": {"pattern": "^G"}}}}
    """,
)
