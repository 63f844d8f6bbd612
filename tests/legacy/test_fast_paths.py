"""Each fast path matches the general path or declines, and accepts the common input."""

import pickle
from statistics import mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import migrate
from migrate.legacy.parse.calls.fast_path import read_plain_call, read_plain_reply
from migrate.legacy.parse.calls.parser import read_any_call
from migrate.legacy.parse.definitions.cache import DefinitionCache
from migrate.legacy.parse.elements.closing_tags import ClosingTagSearch
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Invocation, Skeleton
from migrate.legacy.parse.results.fast_path import read_plain_results
from migrate.legacy.parse.results.parser import read_any_results
from migrate.legacy.parse.scanner import scan
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.values.signatures import Signature, find_no_signature
from tests.support.builders import (
    SKELETON,
    format_calls,
    format_definition,
    format_invoke,
    format_parameter,
    format_result,
    format_results,
    make_assistant_message,
    make_tool,
    make_tool_result,
    make_tool_use,
    make_user_message,
    parametrize_cases,
)
from tests.support.strategies import corrupted_texts

EXTENDED_SETTINGS = settings(max_examples=max(300, settings().max_examples))
# Most examples are deliberately corrupted or unusual, so a fast path must decline them.
MIN_ACCEPTANCE_RATE = 0.08
SCHEMA = make_tool(a="string", b="integer", c={"type": "array", "items": {"type": "string"}})
SIGNATURES = {"act": Signature("act", SCHEMA["input_schema"])}.get
TOOLSET = migrate.Toolset([SCHEMA])

values = st.sampled_from(
    [
        "x",
        "",
        " 7 ",
        "7",
        "[1.10]",
        "a\nb",
        "\na\n",
        " \na\n",
        "\n",
        "\n\n",
        "y" * 2500,
        "\ny" * 1500 + "\n",
    ]
)
invokes = st.dictionaries(st.sampled_from("aabcd"), values).map(
    lambda arguments: format_invoke(**arguments)
)
invokes |= st.dictionaries(st.sampled_from("aabcd"), values).map(
    lambda arguments: build_attribute_call(**arguments)
)
call_blocks = st.lists(invokes, min_size=1, max_size=2).map(
    lambda children: format_calls(*children)
)
calls_and_skeletons = call_blocks | invokes | st.just(SKELETON)
replies = st.builds(str.__add__, st.sampled_from(["So.\n", "<think>Hm.</think>"]), call_blocks)
result_blocks = st.lists(
    st.builds(format_result, st.sampled_from(["act", "TOOL_NAME"]), values), min_size=1, max_size=2
).map(lambda children: format_results(*children))

FIELDS = [
    ["", *(f"<description>{text}</description>" for text in ("A.", "\n  A.\n  B.\n", "Optional", "Default: 1"))],
    ["", "", "<required>false</required>", "<required>true</required>"],
    ["", "", "<enum>[1, 2]</enum>", "<enum>a, b|c</enum>"],
    ["", "", "<default>1</default>", "<default>None</default>", '<default json="true">"1"</default>'],
    ["", "", "<minimum>1</minimum>", "<maxItems>2</maxItems><uniqueItems>true</uniqueItems>"],
    ["", "", "<items><type>str</type></items>", f"<properties>{format_parameter('n', 'int')}</properties>"],
    ["", "", '<json_schema>{"type": "number"}</json_schema>'],
]  # fmt: skip
parameters = st.builds(
    format_parameter,
    st.sampled_from("abcd"),
    st.sampled_from(["string", "int", "list", "any", "hive"]),
    st.tuples(*map(st.sampled_from, FIELDS)).map("".join),
)
definitions = st.builds(
    format_definition,
    st.sampled_from(["act", "Act.go", "TOOL_NAME"]),
    st.lists(parameters, max_size=2).map("".join),
    st.sampled_from(["Acts.", "", "\n Acts\n  on {x}.\n"]),
)

# Plain values contain no markup, and no surrounding whitespace that would need JSON encoding.
words = st.text("abZ09_.,!?'\"&>/-天é", min_size=1, max_size=8)
lines = st.lists(words, min_size=1, max_size=3).map(" ".join)
plain_texts = st.lists(lines, max_size=3).map("\n".join) | st.just("y" * 2500)
plain_arguments = st.fixed_dictionaries(
    {}, optional={"a": plain_texts, "b": st.integers(), "c": st.lists(lines, max_size=3)}
)


def build_attribute_call(**values):
    arguments = (f'<parameter name="{key}">{value}</parameter>\n' for key, value in values.items())
    return f'<invoke name="act">\n{"".join(arguments)}</invoke>\n'


def serialize_node(node):
    """Return the `repr` of the data of `node`, which preserves key order and number types."""
    values = [getattr(node, name, None) for name in ("name", "arguments", "results", "tool")]
    if isinstance(node, Invocation):
        values += node.explicit_id, node.is_defined
    if isinstance(node, Skeleton):
        values.append(node.comment_ranges)
    return repr([type(node), node.start, node.end, values, list(node.problems)])


def test_the_documented_blocks_take_the_fast_paths():
    assert read_plain_call(format_calls(format_invoke(a="x", b=7)), 0, SIGNATURES)
    assert read_plain_call(build_attribute_call(a="\nx\n", b=7), 0, SIGNATURES)
    assert read_plain_call(build_attribute_call(a="\ny" * 2500 + "\n", b=7), 0, SIGNATURES)
    assert read_plain_call(SKELETON, 0, find_no_signature)
    assert read_plain_reply(
        f"<think>So.</think>\n{format_calls(format_invoke(a='y' * 2500), format_invoke())}",
        SIGNATURES,
    )
    assert read_plain_results(format_results(format_result(), format_result()), 0)


def compare_call(text, is_reply=False):
    """Assert that both paths agree on `text`. Return whether the fast path accepted it."""
    if plain := read_plain_call(text, 0, SIGNATURES):
        assert serialize_node(plain) == serialize_node(
            read_any_call(Markup(text, is_reply=is_reply), 0, SIGNATURES)
        )
    return bool(plain)


def compare_reply(text):
    """Compare the paths on `text`. A reply without calls does not count as accepted."""
    if plain := read_plain_reply(text, SIGNATURES):
        nodes = scan(Markup(text, is_reply=True), SIGNATURES)
        prose = text[: nodes[0].start] if nodes else text
        assert repr(plain) == repr((prose, [(node.name, node.arguments) for node in nodes]))
        assert not any(node.problems or node.quoted_by for node in nodes)
    return bool(plain and plain[1])


def compare_results(text, is_reply=False):
    markup = Markup(text, is_reply=is_reply)
    if plain := read_plain_results(markup.text, 0):
        assert serialize_node(plain) == serialize_node(read_any_results(markup, 0, []))
    return bool(plain)


def collect_outcomes(compare, *strategies):
    """Return the result of `compare` for each example generated by `strategies`."""
    outcomes = []

    @settings(max_examples=2 * EXTENDED_SETTINGS.max_examples)  # About half of them are intact.
    @given(st.tuples(*strategies))
    def run(arguments):
        outcomes.append(compare(*arguments))

    run()
    return outcomes


def add_corrupted_variants(texts):
    return texts | corrupted_texts(texts)


@parametrize_cases(
    "compare, strategies",
    {
        "call": (compare_call, [add_corrupted_variants(calls_and_skeletons), st.booleans()]),
        "reply": (compare_reply, [add_corrupted_variants(replies)]),
        "results": (compare_results, [add_corrupted_variants(result_blocks), st.booleans()]),
    },
)
def test_a_fast_path_agrees_with_the_general_path(compare, strategies):
    assert mean(collect_outcomes(compare, *strategies)) >= MIN_ACCEPTANCE_RATE


def serialize_exchange(arguments, output, prose=""):
    """Return a request with one call and its result, serialized by `to_xml_messages`."""
    text_blocks = [prose] if prose else []
    turns = [
        make_user_message("Go."),
        make_assistant_message(*text_blocks, make_tool_use(**arguments)),
        make_user_message(make_tool_result(content=output)),
    ]
    return migrate.to_xml_messages({"tools": [SCHEMA], "messages": turns}).value


@given(arguments=plain_arguments, prose=st.sampled_from(["", "So."]))
def test_each_plain_call_that_we_write_is_accepted(arguments, prose):
    reply = serialize_exchange(arguments, "ok", prose)["messages"][1]["content"]
    assert compare_call(reply[reply.index("<") :])
    assert compare_reply(reply)


@given(outputs=st.lists(plain_texts, min_size=1, max_size=3))
def test_all_plain_results_that_we_write_are_accepted(outputs):
    assert compare_results(TOOLSET.write_results(("act", output) for output in outputs))


@EXTENDED_SETTINGS
@given(text=corrupted_texts(corrupted_texts(call_blocks | result_blocks | definitions)))
def test_closing_tag_fast_path_agrees_with_full_search(text):
    def scan_nodes():
        return [*map(serialize_node, scan(Markup(text, escaped=True), SIGNATURES))]

    expected = scan_nodes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ClosingTagSearch, "find_unambiguous_tag", lambda search: None)
        assert scan_nodes() == expected


def test_cached_definitions_differ_by_their_masked_comments():
    cache = DefinitionCache()
    for comment in ("Slow.", "Fast."):
        text = '<?xml version="1.0"?>' + format_definition(parameters=f"<!-- {comment} -->")
        [node] = scan(StoredSource(text, escaped=False), find_no_signature, cache=cache)
        assert node.tool.description == f"Acts.\n{comment}"


@given(texts=st.lists(corrupted_texts(definitions), min_size=1, max_size=2))
def test_cached_definitions_equal_uncached_ones(texts):
    cache = pickle.loads(pickle.dumps(DefinitionCache()))
    for text in ("".join(texts), "Again:\n" + "".join(texts)):
        cached = scan(Markup(text), find_no_signature, cache=cache)
        assert [*map(serialize_node, cached)] == [
            *map(serialize_node, scan(Markup(text), find_no_signature))
        ]
