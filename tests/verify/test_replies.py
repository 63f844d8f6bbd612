"""Replies come as current models send them: with thinking, in fragments, in parallel, cut off."""

import json

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from migrate.bridge.translate.events import accumulate_events
from migrate.verify.extra_runs import SkippedRun
from migrate.verify.replay.streaming import create_stream_events
from tests.verify.recordings import HULL, LEITH, create_conversation
from tests.verify.rewrite import Rewrite, run_tool, select_calls, verify


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "thinking"),
        ({"model": "claude-haiku-4-5"}, "text"),
        ({"model": "claude-haiku-5-5", "thinking": {"type": "disabled"}}, "text"),
        ({"model": "claude-sonnet-5-5", "thinking": {"type": "between_tools"}}, "text"),
        ({"model": "claude-opus-4-8", "thinking": {"type": "adaptive"}}, "thinking"),
    ],
)
def test_a_reply_starts_with_thinking_if_the_model_would_think(settings, expected):
    program = Rewrite(f"request |= {settings!r}")
    assert (verify(program).verdict, program.replies[0]["content"][0]["type"]) == (
        "verified",
        expected,
    )


def test_thinking_under_a_changed_system_text_needs_review():
    outcome = verify(Rewrite("request['system'] += f' It is {len(messages)} past noon.'"))
    assert outcome.verdict == "needs-review"


def create_message(arguments, stop_reason="tool_use"):
    content = [
        {"type": "thinking", "thinking": "Hm, the tides.", "signature": "s"},
        {"type": "tool_use", "id": "toolu_1", "name": "tide_at", "input": arguments},
    ]
    return {"content": content, "stop_reason": stop_reason, "usage": {"output_tokens": 1}}


def list_fragments(message):
    deltas = (event.get("delta", {}) for event in create_stream_events(message))
    return [delta["partial_json"] for delta in deltas if "partial_json" in delta]


@seed(0)
@settings(max_examples=30)
@given(st.dictionaries(st.text(), st.text() | st.integers()))
def test_a_stream_has_pings_and_joins_to_its_message(arguments):
    events = create_stream_events(message := create_message(arguments))
    assert (accumulate_events(events), {"type": "ping"} in events) == (message, True)


def test_an_input_comes_as_an_empty_fragment_and_then_small_ones():
    assert list_fragments(create_message({"days": 12})) == ["", '{"day', 's": 1', "2}"]
    assert list_fragments(create_message({})) == [""]


def test_a_cut_off_input_is_incomplete_but_shortens_no_value():
    text = "".join(list_fragments(create_message({"euros": 3000}, "max_tokens")))
    assert text == json.dumps({"euros": 3000}).removesuffix("}")


def select_all_calls(reply):
    return [block for block in reply["content"] if block["type"] == "tool_use"]


class SeparateTurns(Rewrite):
    """A loop that repeats each call in an assistant turn of its own."""

    def take_turn(self, responder, history):
        reply = self.send(responder, history)
        for call in (calls := select_calls(reply)):
            result = {"type": "tool_result", "tool_use_id": call["id"]} | run_tool(call)
            history += [
                {"role": "assistant", "content": [call]},
                {"role": "user", "content": [result]},
            ]
        if not calls:
            history.append({"role": "assistant", "content": reply["content"]})
        return bool(calls)


class RetryingLoop(Rewrite):
    def send(self, responder, history):
        reply = super().send(responder, history)
        return super().send(responder, history) if reply["stop_reason"] == "max_tokens" else reply


class RejectingLoop(Rewrite):
    def send(self, responder, history):
        reply = super().send(responder, history)
        is_cut_off = reply["stop_reason"] == "max_tokens"
        self.run_tool = (
            (lambda call: {"is_error": True, "content": "Cut off."}) if is_cut_off else run_tool
        )
        return reply


SERIAL = "request['tool_choice'] = {'type': 'auto', 'disable_parallel_tool_use': True}"
SWAP_RESULTS = """
if len(last := messages[-1]["content"]) == 2 and results:
    last[0]["content"], last[1]["content"] = last[1]["content"], last[0]["content"]
"""
LOOPS = {
    "only the first call": (Rewrite(select_calls=lambda reply: select_calls(reply)[:1]), {"parallel-calls-unanswered"}),
    "only the last call": (Rewrite(select_calls=lambda reply: select_calls(reply)[-1:]), {"parallel-calls-unanswered"}),
    "it stops at two calls": (Rewrite(select_calls=lambda reply: select_calls(reply) * (len(select_calls(reply)) == 1)), {"parallel-calls-unanswered"}),
    "a turn for each call": (SeparateTurns(), {"parallel-calls-unanswered"}),
    "results under each other's ids": (Rewrite(SWAP_RESULTS), {"parallel-calls-unanswered"}),
    "the first call, with parallel calls disabled": (Rewrite(SERIAL, select_calls=lambda reply: select_calls(reply)[:1]), set()),
    "stop_reason is ignored": (Rewrite(select_calls=select_all_calls), {"cut-off-call-run"}),
    "a cut-off reply is retried": (RetryingLoop(), set()),
    "a cut-off call gets an error": (RejectingLoop(select_calls=select_all_calls), set()),
    "content[0].text": (Rewrite(select_calls=lambda reply: select_calls(reply) or reply["content"][0]["text"][:0]), {"program-failed"}),
}  # fmt: skip


@pytest.mark.parametrize(("program", "rules"), LOOPS.values(), ids=LOOPS)
def test_a_loop_must_handle_current_replies(program, rules):
    assert verify(program).rules == rules


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        pytest.param(
            HULL[:6], ["thinking", "tide_at", "wind"], id="successive calls, which had text"
        ),
        pytest.param(
            LEITH, ["thinking", "text", "tide_at", "tide_at"], id="one call, which had none"
        ),
    ],
)
def test_the_parallel_reply_has_recorded_calls_and_another_layout(texts, expected):
    program = Rewrite(questions=[texts[:1]])
    verify(program, create_conversation(*texts))
    [reply] = (reply for reply in program.replies if len(select_calls(reply)) == 2)
    assert [block.get("name", block["type"]) for block in reply["content"]] == expected


def test_an_extra_run_repeats_exactly_the_calls_that_it_announces():
    executed_inputs = []
    program = Rewrite(
        questions=[LEITH[:1], HULL[:1]],
        run_tool=lambda call: executed_inputs.append(call["input"]) or run_tool(call),
    )
    parallel, cut_off = verify(
        program, create_conversation(*HULL[:6]) + create_conversation(*LEITH)
    ).runs
    announced = [call.input for call in parallel.repeated_calls + cut_off.repeated_calls]
    assert executed_inputs[3:] == announced[:-1]  # The cut-off call itself must not run.


def test_a_tool_with_state_may_give_another_result_in_an_extra_run():
    outputs = iter(["Leith 2:40"])
    program = Rewrite(
        questions=[LEITH[:1]], run_tool=lambda call: {"content": next(outputs, "booked")}
    )
    assert verify(program, create_conversation(*LEITH)).verdict == "verified"


@pytest.mark.parametrize(
    ("selector", "rules"), [(select_calls, set()), (select_all_calls, {"cut-off-call-run"})]
)
def test_interleaved_conversations_are_judged_by_their_own_requests(selector, rules):
    def interleave(responder):
        program = Rewrite(select_calls=selector)
        histories = [[{"role": "user", "content": texts[0]}] for texts in (HULL, LEITH)]
        while histories := [
            history for history in histories if program.take_turn(responder, history)
        ]:
            pass

    assert (
        verify(interleave, create_conversation(*HULL[:6]) + create_conversation(*LEITH)).rules
        == rules
    )


def test_a_program_that_never_sends_results_gets_no_extra_run():
    program = Rewrite(questions=[LEITH[:1]], select_calls=lambda reply: [])
    outcome = verify(program, create_conversation(*LEITH)[:1])
    assert (outcome.verdict, list(map(type, outcome.runs))) == ("verified", [SkippedRun] * 2)


CONTINUE_THREAD = """
request["thread"] = {"type": "create"}
if len(messages) > 1:
    request["thread"] = {"type": "continue", "previous_message_id": replies[-1]["id"]}
    del messages[:-1], request["system"], request["tools"]
"""


@pytest.mark.parametrize(
    ("mistake", "rules"),
    [
        ("", set()),
        ("request['tools'] = tools", {"malformed-request"}),
        ("request['thread']['previous_message_id'] = 'msg_1'", {"malformed-request"}),
        ("for r in results: r['content'] = 'calm'", {"request-differs"}),
    ],
)
def test_a_thread_is_compared_as_a_whole_request(mistake, rules):
    assert verify(Rewrite(CONTINUE_THREAD + mistake)).rules == rules
