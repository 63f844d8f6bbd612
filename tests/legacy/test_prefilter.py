import json

from hypothesis import given, settings
from hypothesis import strategies as st

from migrate.files.discovery.prefilter import CALLER, FOREIGN, LEGACY, NATIVE, Prefilter
from migrate.legacy import dialect
from migrate.legacy.classify.evidence import drop_data_nodes
from migrate.legacy.parse.calls.foreign_dialects import find_foreign_calls
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.scanner import scan
from migrate.legacy.values.signatures import Signature
from tests.support.builders import parametrize_cases
from tests.support.strategies import corrupted_texts

# The smallest forms, which have the fewest words for a filter to go by.
BLOCKS = [
    '<invoke name="a"><parameter name="b">1</parameter></invoke>',
    '<invoke\tid="1" name = "a"/>',
    "<x:tool_call><parameter name=a>",
    "<TOOL_CALLS>\n<invoke><b>1</b>",
    "<invoke>\n",
    "<function_call>a()",
    "<function_call ><name>a</name>",
    "<function_calls >\n<a>",
    "<function_result >\n1",
    "<result><tool_name >a</tool_name ><json>1</json></result>",
    "<function-results><error>a</error>",
    '<tool_description name="a"><parameters/></tool_description >',
    "<function><function_name>a</function_name><description>b</description></function>",
    '<tools><tool id="1">\n{"name": "a"}</tool>',
    '<functions><function><![CDATA[{"name": "a"}]]></function>',
    '<functions><function>\n```json\n{"name": "a"}\n```\n</function>',
    '<functions><function>[{"name": "a"}]</function>',
    '<text json="true">"a"</text>',
    "Then\n<tool_desc",
]
FOREIGN_CALLS = {
    "Hermes": '<tool_call>\n{"name": "tide", "arguments": {"at": "</tool_call>"}}\n</tool_call>',
    "Qwen or OpenHands": "<function=tide>\n<parameter=at>Oban</parameter>\n</function>",
    "LangChain's XML agent": "<tool>tide</tool>\n<tool_input>Oban</tool_input>",
}
FRAGMENTS = [f"<{slash}{tag}>" for tag in dialect.NODE_STARTS for slash in ("", "/")]
FRAGMENTS += ["<", ">", "{", " ", "\n", "x:", "Words. ", "<parameters>", "<error>", "<tools>"]


def list_encoded_forms(text):
    """A text as it is in a prompt file, in JSON, and in JSON that is made safe for HTML."""
    in_json = json.dumps({"prompt": text})
    return [text, in_json, in_json.replace("<", "\\u003c").replace(">", "\\u003e")]


def passes_prefilter(prefilter: Prefilter, text):
    return all(
        prefilter.matches_text(encoded) and prefilter.matches_bytes(encoded.encode())
        for encoded in list_encoded_forms(text)
    )


def has_nodes(text):
    return bool(scan(Markup(text), lambda name: Signature(name, {})))


def has_nodes_with_evidence(text):
    markup = Markup(text)
    nodes = scan(markup, lambda name: Signature(name, {}))
    return bool(drop_data_nodes(markup, nodes, is_message=True))


@parametrize_cases("text", {text: text for text in BLOCKS})
def test_each_small_block_is_read_and_passes(text):
    assert (has_nodes(text), passes_prefilter(LEGACY, text)) == (True, True)


@settings(max_examples=max(500, settings().max_examples))
@given(
    text=corrupted_texts(st.sampled_from(BLOCKS), FRAGMENTS)
    | st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join)
)
def test_prefilter_accepts_every_text_that_the_scanner_reads(text):
    assert passes_prefilter(LEGACY, text) or not has_nodes_with_evidence(text)


@given(text=corrupted_texts(st.sampled_from(list(FOREIGN_CALLS.values()))))
def test_prefilter_accepts_every_foreign_call(text):
    assert passes_prefilter(FOREIGN, text) or not any(find_foreign_calls(text))


@parametrize_cases("name, call", {name: (name, call) for name, call in FOREIGN_CALLS.items()})
def test_complete_foreign_call_is_detected(name, call):
    assert list(find_foreign_calls(f"So {call}.")) == [(3, 3 + len(call), name, "tide")]


@parametrize_cases(
    "text",
    {
        "a mention": "Put JSON in <tool_call></tool_call> tags, or <tool> and <tool_input>.",
        "a format": '<tool_call>{"name": <function-name>, "arguments": <args>}</tool_call>',
        "no arguments": '<tool_call>{"name": "tide"}</tool_call>',
        "cut off": "<function=tide>\n<parameter=at>Oban",
    },
)
def test_incomplete_foreign_call_is_not_detected(text):
    assert list(find_foreign_calls(text)) == []


@parametrize_cases(
    "text",
    {
        "code": "def invoke(tool, function_name):\n    return tool_call(function_name)",
        "Chat Completions": '{"tool_calls": [{"function": {"name": "a"}}], "function_call": null}',
        "minified code": ";function mf(t){return a<b,()=>{}}",
        "Maven": "<parameters><parameter><name>a</name></parameter></parameters>",
        "Galaxy": '<toolbox><tool file="a.xml"/></toolbox>',
        "Hermes": FOREIGN_CALLS["Hermes"].replace("</tool_call>", "", 1),
    },
)
def test_prefilter_rejects_unrelated_text(text):
    assert not LEGACY.matches_text(text)


@parametrize_cases(
    "text",
    {
        "XML entities": "&lt;tool_name&gt;",
        "JSON in JSON": r"<\\/tool_name>",
        "a part of the stop sequence": 'stop = ["/function_calls"]',
        "the sentence to review, wrapped": "your native\ntool  interface",
        "the old runtime": "from tool_use_package import tools",
    },
)
def test_prefilter_accepts_escaped_tags_and_keywords(text):
    assert passes_prefilter(LEGACY, text)


def test_union_of_prefilters_accepts_each_input():
    texts = ['{"max_tokens": 1}', "client.messages.create(", "<TOOL_NAME>", "Nothing."]
    assert [(LEGACY | NATIVE | CALLER).matches_text(text) for text in texts] == [
        True,
        True,
        True,
        False,
    ]
