"""Hypothesis strategies for schemas, values and conversations that contain legacy syntax.

Strategies are named as plural nouns, as in Hypothesis.
"""

from hypothesis import strategies as st

TAGS = (
    "function_calls function_call invoke tool_name tool_id parameters parameter function_results "
    "function_result result stdout error system tools tool_description description name type "
    "value item text thinking think example function tool function_name output a b"
)
SYNTAX_FRAGMENTS = [
    *("{{/if}}", "<% end %>", "{% if a %}", "{% endif %}", "{#", "#}", "/* ", "*/", "{{ tools }}"),
    *(f"<{slash}{tag}>" for tag in TAGS.split() for slash in ("", "/")),
    *("\n\nHuman: ", "\n\nAssistant: ", "\nHuman:", "Assistant:", "\n", "\n\n", "\r\n", "\r", " "),
    *("    ", "```", "\n```\n", "\n```xml\n", "~~~", "`", "<![CDATA[", "]]>", "<!--", "-->"),
    *('<text json="true">"x"</text>', '<a json="true">', '<?xml version="1.0"?>', "\ufeff"),
    *('<invoke name="act">', '<parameter name="a">', "<invoke><tool_name>act</tool_name>"),
    *("<", ">", "</", "<inv", "&", "&amp;", "&#10;", '"', "\\", ":", "[", "]", "{", "}", "{x}"),
    *("$TOOL_NAME", "null", "None", "true", "5", "1.5", "optional", "(optional)", "天气", "x"),
    *(
        "<x:invoke>",
        "</x:parameter>",
        "<x:a>",
        '<tool>{"name": "a"}',
        "act(a=1)",
        "Required.",
        "可选",
    ),
    *("Here are the tools available:", "You may call them like this.", "\x00", "\x1f", "\u2028"),
]
texts = st.lists(st.sampled_from(SYNTAX_FRAGMENTS) | st.text(max_size=4), max_size=7).map("".join)
prose = texts.filter(str.strip)
argument_names = st.sampled_from([*TAGS.split(), "A", "-z", "7z.level", "arguments"])
keys = argument_names | texts

scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
) | texts
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)

_types = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
_leaf_keywords = {
    "type": _types | st.lists(_types, min_size=1, max_size=3, unique=True),
    "description": texts,
    "default": values,
    "enum": st.lists(values, max_size=3),
    "const": values,
    "minimum": st.integers(),
    "exclusiveMinimum": st.integers() | st.booleans(),
    "format": texts,
    "$ref": st.sampled_from(["#", "#/$defs/shared", "https://example.invalid/schema"]),
}


def _schemas(keywords):
    names = st.lists(st.sampled_from(sorted(keywords)), max_size=4, unique=True)
    return names.flatmap(lambda selected: st.fixed_dictionaries({k: keywords[k] for k in selected}))


schemas = st.recursive(
    st.fixed_dictionaries({"type": _types}) | _schemas(_leaf_keywords),
    lambda inner: _schemas(
        _leaf_keywords
        | {
            "items": inner | st.booleans(),
            "properties": st.dictionaries(keys, inner | st.booleans(), max_size=3),
            "required": st.lists(argument_names, max_size=3, unique=True),
            "anyOf": st.lists(inner, max_size=2),
            "additionalProperties": inner,
        }
    ),
    max_leaves=4,
)


@st.composite
def tools(draw, name):
    properties = draw(st.dictionaries(argument_names, schemas, max_size=3))
    schema = {"type": "object", "properties": properties}
    schema["required"] = [key for key in properties if draw(st.booleans())]
    if draw(st.booleans()):
        schema["$defs"] = {"shared": draw(schemas)}
    return {"name": name, "description": draw(texts), "input_schema": schema}


@st.composite
def _exchanges(draw, tools, number):
    """Draw an assistant turn that calls `tools`, and the user turn with the results."""
    assistant_blocks, user_blocks = [], []
    for index, tool in enumerate(draw(st.lists(st.sampled_from(tools), min_size=1, max_size=3))):
        names = st.sampled_from([*tool["input_schema"]["properties"], "a"]) | keys
        call = {
            "id": f"c{number}_{index}",
            "input": draw(st.dictionaries(names, values, max_size=3)),
        }
        assistant_blocks += [
            {"type": "text", "text": text} for text in draw(st.lists(prose, max_size=1))
        ]
        assistant_blocks.append({"type": "tool_use", "name": tool["name"], **call})
        is_error = draw(st.booleans())
        result = {"content": draw(prose if is_error else texts), "is_error": is_error}
        user_blocks.append({"type": "tool_result", "tool_use_id": call["id"], **result})
    user_blocks = [*draw(st.permutations(user_blocks))]
    user_blocks += [{"type": "text", "text": text} for text in draw(st.lists(prose, max_size=1))]
    return [
        {"role": "assistant", "content": assistant_blocks},
        {"role": "user", "content": user_blocks},
    ]


@st.composite
def requests(draw, tool_strategy=tools):
    defined_tools = [
        draw(tool_strategy(name)) for name in ("act", "other")[: draw(st.integers(1, 2))]
    ]
    messages = [{"role": "user", "content": draw(prose)}]
    for number in range(draw(st.integers(0, 2))):
        if draw(st.booleans()):
            messages += draw(_exchanges(defined_tools, number))
        else:
            messages += [{"role": role, "content": draw(prose)} for role in ("assistant", "user")]
    return {"system": draw(texts), "tools": defined_tools, "messages": messages}


@st.composite
def corrupted_texts(draw, originals, fragments=SYNTAX_FRAGMENTS):
    """Draw a text from `originals` with up to two insertions or deletions, mostly at tags."""
    text = draw(originals)
    for _ in range(draw(st.integers(0, 2))):
        tag_boundaries = [
            offset + (character == ">")
            for offset, character in enumerate(text)
            if character in "<>"
        ]
        offset = draw(st.sampled_from([0, *tag_boundaries]) | st.integers(0, len(text)))
        if draw(st.booleans()):
            text = text[:offset] + draw(st.sampled_from(fragments)) + text[offset:]
        else:
            text = text[:offset] + text[offset + draw(st.integers(1, 20) | st.just(len(text))) :]
    return text
