"""The `Toolset` methods for a program that runs its own tool loop."""

import pytest

import migrate
from tests.support.builders import (
    format_calls,
    format_invoke,
    format_result,
    format_results,
    make_tool,
    parametrize_cases,
)

TOOLSET = migrate.Toolset([make_tool(v="integer")])
CALL = format_invoke(v=1)


def build_call(explicit_id):
    return (
        CALL.replace("</invoke>", f"<tool_id>{explicit_id}</tool_id></invoke>")
        if explicit_id
        else CALL
    )


@parametrize_cases(
    "explicit_ids, expected",
    {
        "none": ([""] * 40, [f"toolu_{number:02}" for number in range(1, 41)]),
        "a later call's id is not reused": (["", "toolu_01"], ["toolu_02", "toolu_01"]),
        "repeated or invalid": (["c9", "c9", "a b"], ["c9", "toolu_01", "toolu_02"]),
    },
)
def test_a_reply_and_a_transcript_give_their_calls_the_same_ids(explicit_ids, expected):
    text = format_calls(*map(build_call, explicit_ids))
    [turn] = migrate.to_json(text, tools=[make_tool(v="integer")]).value["messages"]
    assert [call.id for call in TOOLSET.read_reply(text).calls] == expected
    assert [block["id"] for block in turn["content"]] == expected


@parametrize_cases(
    "kept, hallucinated",
    {
        "results and an answer": (
            f"Hm.\n{format_calls(CALL)}\n",
            f"{format_results(format_result())}\nIt is 4.",
        ),
        "no results": (format_calls(CALL), ""),
        "results in code": (f"```\n{format_results(format_result())}\n```", ""),
        "a call that is truncated": (format_calls(CALL)[:60], ""),
    },
)
def test_hallucinated_results_are_located(kept, hallucinated):
    text = kept + hallucinated
    assert text[: TOOLSET.parse_reply(text).imagined_from] == kept


@parametrize_cases(
    "text, expected",
    {
        "on its own line": (f"Hm.\n{CALL}Done.", True),
        "truncated": (CALL[:50], True),
        "in a sentence": (f"It said {CALL} to me.", False),
        "last, after a word": (f"call {CALL}", True),
        "in thinking": (f"<think>\n{CALL}</think>", False),
    },
)
def test_has_leak_detects_only_attempted_calls(text, expected):
    assert TOOLSET.has_leak(text) == expected


@pytest.mark.parametrize("value", [{"content": "x"}, "ok", ("act", "x", True), (7, "x")])
def test_invalid_result_raises_type_error(value):
    with pytest.raises(TypeError, match="a result must be"):
        TOOLSET.write_results([value])
