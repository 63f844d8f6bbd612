"""Incremental parsing of a streamed reply."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import migrate
from migrate.legacy import dialect
from migrate.runtime import stream
from tests.support.builders import (
    ACT_DEFINITION,
    SKELETON,
    format_calls,
    format_invoke,
    format_result,
    format_results,
    make_tool,
    parametrize_cases,
)
from tests.support.strategies import SYNTAX_FRAGMENTS

TOOLSET = migrate.Toolset([make_tool(required=[], a="string", b="integer")])
CALL = format_invoke(a="x", b=1)
ATTRIBUTES = '<invoke name="act">\n<parameter name="a">x</parameter>\n</invoke>'
BLOCKS = [
    *(
        CALL,
        format_calls(CALL),
        format_calls(CALL, CALL),
        ATTRIBUTES,
        format_calls(ATTRIBUTES),
        SKELETON,
        ACT_DEFINITION,
    ),
    *(
        format_invoke("other", a=1, c=2),
        format_invoke(a="<a>x</a> `y`"),
        format_invoke(a="<![CDATA[</a>]]>"),
    ),
    *(
        format_invoke(a=CALL),
        format_invoke(arguments='{"a": "x"}'),
        format_invoke("$TOOL"),
        format_results(format_result()),
        format_result(),
    ),
    ATTRIBUTES.replace("<", "<ns:").replace("<ns:/", "</ns:"),
    '<function_call>act(a="x) </function_call>", b=1)</function_call>',
    "<function_call>act(b=1)</function_call>",
    "<function_call><name>act</name><arguments><a>x</a></arguments></function_call>",
    "<tool_calls><tool_call><tool_name>act</tool_name></tool_call></tool_calls>",
    "<function_result>41 kg</function_result>",
    "<function><function_name>act</function_name></function>",
    '<functions><function>{"name": "act", "parameters": {}}</function></functions>',
    format_calls(CALL).replace("function_calls", "function_cals", 1),
]
TAGS = [f"<{slash}{name}>" for name in dialect.BLOCKS | dialect.THINKING for slash in ("", "/")]
WORDS = ["Hello", " and ", ".", "\n", "\n\n", " ", "`", "\n```\n", "act(", "a < b", "<div>"]

blocks = st.sampled_from(BLOCKS)
cut_offsets = st.integers(0, 120)
fragments = st.one_of(
    blocks,
    st.builds(
        lambda block, start, length: block[:start] + block[start + length :],
        blocks,
        cut_offsets,
        cut_offsets,
    ),
    st.sampled_from(WORDS),
    st.sampled_from(WORDS + TAGS),
    st.sampled_from(SYNTAX_FRAGMENTS),
)
replies = st.lists(fragments, max_size=9).map("".join)


@st.composite
def split_replies(draw):
    text = draw(replies)
    if draw(st.booleans()):
        return list(text)
    offsets = draw(st.lists(st.integers(0, len(text)), max_size=12))
    return [text[start:end] for start, end in pairwise([0, *sorted(offsets), len(text)])]


def split_into_chunks(text, size=1):
    return [text[start : start + size] for start in range(0, len(text), size)]


def feed_chunks(reader, chunks):
    return "".join(map(reader.feed, chunks))


@given(split_replies(), st.booleans())
def test_streamed_reply_equals_parsed_reply_for_any_chunking(chunks, escaped):
    toolset = migrate.Toolset([make_tool(required=[], a="string", b="integer")], escaped=escaped)
    reader, text, prose = toolset.stream(), "", ""
    for chunk in chunks:
        text += chunk
        prose += reader.feed(chunk)
        assert toolset.read_reply(text).text.startswith(prose)  # The reply may end anywhere.
    assert reader.close() == toolset.read_reply(text)


@given(
    st.lists(st.sampled_from(["Hello", " a < b ", "\n", "<div>x"]) | st.none()), st.integers(1, 40)
)
def test_all_prose_and_no_call_markup_is_emitted(parts, size):
    text = (
        "".join(part or format_calls(format_invoke(a="secret </b> `value`")) for part in parts)
        + " Done."
    )
    reader = TOOLSET.stream()
    assert (
        feed_chunks(reader, split_into_chunks(text, size))
        == ("".join(filter(None, parts)) + " Done.").strip()
    )
    assert len(reader.close().calls) == parts.count(None)


@given(split_replies())
def test_leak_filter_emits_only_what_recover_keeps(chunks):
    text = "".join(chunks)
    emitted = feed_chunks(TOOLSET.filter_leaks(), chunks)
    content = TOOLSET.recover({"content": [{"type": "text", "text": text}]}).value["content"]
    assert text.startswith(emitted)
    assert content[0].get("text", "").startswith(emitted)


PROSE_CASES = {
    "prose": "It leaves at 09:14.\n\nFrom platform 4.",
    "comparisons": "if a < b and c <= d or e<f: x = 1 <3 << 2",
    "generics": "Map<String, List<int>> m = new HashMap<>();",
    "a web page": '<div class="a">\n  <p>Hi <b>you</b></p>\n</div>\n<!-- end -->',
    "an address": "Write to <ann@example.com> or see <https://example.com>.",
    "a fence that is still open": "```python\nprint('<b>')\nx = 1",
    "thinking that is still open": "<thinking>\nLet me see.",
    "an answer in tags": "<result>42</result> and <answer><b>7</b></answer>.",
    "other XML": "<result>\n<id>1</id>\n</result>\nThat is all.",
    "a mention": "Old prompts use the <invoke> tag, or `<function_calls>`, to call.",
    "a mention of results": "The <function_results> tag has them.\nIt comes next.",
    "half a call in code": 'Write `<invoke name="act">` first.',
    "a call in a fence": f"Like this:\n```xml\n{format_calls(CALL)}\n```\nSee?",
    "a skeleton in a fence": f"Like this:\n```\n{SKELETON}\n```\nSee?",
    "a call of another tool in a fence": f"```\n{format_invoke('other', p=1, q=2)}```\nSee?",
    "a call in thinking": f"<thinking>Maybe {CALL}</thinking> No.",
    "a call in inline code": "Not `<invoke><tool_name>act</tool_name></invoke>` here.",
}


@parametrize_cases("text", PROSE_CASES)
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_prose_is_emitted_before_close(text, size):
    assert feed_chunks(TOOLSET.stream(), split_into_chunks(text, size)) == text
    assert feed_chunks(TOOLSET.filter_leaks(), split_into_chunks(text, size)) == text


@parametrize_cases(
    "chunks, expected",
    {
        "words at once": (["Hel", "lo ", "you"], ["Hel", "lo", " you"]),
        "no space at the start": (["\n", " Hi"], ["", "Hi"]),
        "a stray sign": (["a <", " ", "b"], ["a", "", " < b"]),
        "another tag": (["<b", ">", "x"], ["", "", "<b>x"]),
        "up to a call": (["Looking.\n<inv", CALL[4:]], ["Looking.", ""]),
        "after a call": ([f"A {format_calls(CALL)}", " B"], ["A", "  B"]),
        "after a call with no wrapper": ([CALL, "B"], ["", "B"]),
        "between calls": ([f"{CALL}B\n{CALL[:-30]}"], ["B"]),
        "escaped prose": (['<text json="true">"\\u003cb>"</text>', "."], ["", "<b>."]),
        "a call in an open fence": (
            [f"```\n{CALL}", "x\n", "```\n"],
            ["```", "", f"\n{CALL}x\n```"],
        ),
        "nothing after results": ([f"A{format_results(format_result())}", "It is 4."], ["A", ""]),
    },
)
def test_output_per_chunk(chunks, expected):
    assert list(map(TOOLSET.stream().feed, chunks)) == expected


@parametrize_cases(
    "text",
    {
        "a fence that a later value closes": f"```\n{CALL}" + format_invoke(a="\n```\nx") + "Done.",
        "inline code across two calls": f"`{CALL.strip()}{format_invoke('other')}`, so.",
        "a wrapper's tag after the earlier call": "<function_call>act()</function_call></tool_calls>",
        "a wrapper that is far from its name": f"<unon_calls>{CALL}",
        "a fence that turns out longer": f"```\n{CALL}```x",
        "a definition with a call in it": f"<tool_description>{format_calls(CALL)}<tool_name>",
        "a definition that swallows the end of a fence": f"```\n{format_result()}"
        "<function><function\n```\n>t<function_name>",
        "results in a sentence": "It is <function_result>4</invoke></function_result>.",
        "malformed markup after prose in a block": f"<function_calls>{CALL}And <b c>x</b>",
    },
)
def test_later_text_never_invalidates_emitted_prose(text):
    assert TOOLSET.read_reply(text).text.startswith(feed_chunks(TOOLSET.stream(), text))


def test_leak_filter_buffers_everything_after_a_call():
    assert (
        feed_chunks(TOOLSET.filter_leaks(), f" Looking.\n{ATTRIBUTES}\nAnd\n{ATTRIBUTES}")
        == " Looking."
    )


@parametrize_cases(
    "start, repeated",
    {
        "a long value": ("<invoke><tool_name>act</tool_name><parameters><a>", "x <b>y</b> "),
        "calls in a value": ("<invoke><tool_name>act</tool_name><parameters><a>", CALL),
        "many calls": ("", f"{CALL}Next. "),
        "many mentions": ("", "the <invoke> tag "),
        "lines after a call in an open fence": (f"```\n{CALL}", "x\n"),
        "an endless name": ("<", "a"),
        "space after a tag": ("<div>", " "),
    },
)
def test_rescanned_length_is_linear_in_the_reply(start, repeated, monkeypatch):
    scanned_lengths, classified = [], [""]
    create_snapshot, classify_tag = stream.Snapshot, stream.classify_tag

    def record_snapshot(text, *arguments, **options):
        scanned_lengths.append(len(text))
        return create_snapshot(text, *arguments, **options)

    def record_classification(buffer, *arguments, **options):
        if buffer is not classified[0]:  # One pass classifies every tag of the same buffer.
            classified[0] = buffer
            scanned_lengths.append(len(buffer))
        return classify_tag(buffer, *arguments, **options)

    monkeypatch.setattr(stream, "Snapshot", record_snapshot)
    monkeypatch.setattr(stream, "classify_tag", record_classification)
    text = start + repeated * (40_000 // len(repeated))
    feed_chunks(TOOLSET.stream(), split_into_chunks(text, 4))
    assert 0 < sum(scanned_lengths) < 60 * len(text)
