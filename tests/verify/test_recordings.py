"""One rewrite is verified however the legacy program asked, and in whichever mode it was recorded."""

import pytest

import migrate
from migrate.bridge.routes import Route
from migrate.findings import InputError
from tests.support.paths import read_shared_records
from tests.verify.recordings import (
    DEFINITIONS,
    LEITH,
    RECORDING,
    RULES,
    SKELETON,
    STOP,
    SYSTEM,
    TOOLS,
    create_conversation,
    create_line,
    format_invoke,
    format_result,
    format_results,
)
from tests.verify.rewrite import Rewrite, verify

QUESTION, CALL, RESULTS, ANSWER = LEITH
OPEN_CALL = CALL.removesuffix(STOP)
ASKED = f"{QUESTION}\n\nAssistant:"
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy."}}
BEDROCK = "/model/anthropic.claude-v2%3A1/invoke-with-response-stream"
FIRST, SECOND = create_conversation(*LEITH)
TWO_CALLS = CALL.replace(STOP, format_invoke("wind") + STOP)


def create_completion(prompt, text, stop, route="/v1/complete"):
    request = {"prompt": f"{SYSTEM}\n\nHuman: {prompt}", "max_tokens_to_sample": 99}
    response = {"completion": text, "stop_reason": "stop_sequence", "stop": stop}
    return create_line([], "", route=route, request=request, response=response)


def create_custom_conversation(sample, call, result):
    system = f"{RULES}\n\n{DEFINITIONS}\n\n{sample}"
    options = {"system": system, "settings": {"stop_sequences": []}, "mode": "legacy"}
    return [
        create_line([QUESTION], call, **options),
        create_line([QUESTION, call, result], ANSWER, **options),
    ]


JSON_CALL = '{"name": "tide_at", "arguments": {"port": "Leith", "days": 2}}'
ONE_CONVERSATION = {
    "results in the assistant's turn": [FIRST, create_line([QUESTION, CALL + RESULTS], ANSWER)],
    "Text Completions": [create_completion(ASKED, f" {OPEN_CALL}", STOP), create_completion(f"{ASKED} {CALL}{RESULTS}", f" {ANSWER}", "\n\nHuman:")],
    "a closed call in a completion": [create_completion(ASKED, CALL, "\n\nHuman:"), create_completion(f"{ASKED}{CALL}{RESULTS}", ANSWER, "\n\nHuman:")],
    "Bedrock": [create_completion(ASKED, OPEN_CALL, STOP, BEDROCK), create_completion(f"{ASKED}{CALL}{RESULTS}", ANSWER, "\n\nHuman:", BEDROCK)],
    "the prompt in the first turn": create_conversation(f"{SYSTEM}\n\n{QUESTION}", *LEITH[1:], system=None),
    "a prefilled call": [create_line([QUESTION, "<function_calls>"], OPEN_CALL.removeprefix("<function_calls>"), STOP), SECOND],
    "a prefilled answer": [FIRST, create_line([*LEITH[:3], "At"], " 2:40.")],
    "a stop inside the call": [create_line([QUESTION], OPEN_CALL.partition("</parameters>")[0], "</parameters>"), SECOND],
    "no stop sequence": [create_line([QUESTION], CALL), SECOND],
    "hallucinated results": [create_line([QUESTION], f"{CALL}{format_results(format_result('tide_at', 'noon'))}At noon."), SECOND],
    "a reply that the program trimmed": [create_line([QUESTION], f"Let me look.\n{OPEN_CALL}", STOP), SECOND],
    "a retry": [FIRST | {"status": 529, "response": OVERLOADED}, FIRST, SECOND],
    "a refused request": [FIRST | {"status": 400, "request": {"messages": 5}}, FIRST, SECOND],
    "a first try with a wrong key": [create_line(["test"], "", status=401, response={}), FIRST, SECOND],
    "a token count": [FIRST | {"route": "/v1/messages/count_tokens", "response": {"input_tokens": 7}}, FIRST, SECOND],
    "two runs": [FIRST, SECOND] * 2,
    "a custom result tag": [FIRST, create_line([QUESTION, CALL, "<tool_output>Leith 2:40</tool_output>"], ANSWER)],
    "a result tag with attributes": [FIRST, create_line([QUESTION, CALL, '<result tool="tide_at">Leith 2:40</result>'], ANSWER)],
    "a result as plain text": [FIRST, create_line([QUESTION, CALL, "Leith 2:40"], ANSWER)],
    "a malformed result block": [FIRST, create_line([QUESTION, CALL, RESULTS.replace("<stdout>", '<stdout json="true">')], ANSWER)],
    "a history without the call": [FIRST, create_line([f"{QUESTION}\n{RESULTS}"], ANSWER)],
    "only the first call is answered": [create_line([QUESTION], TWO_CALLS), create_line([QUESTION, TWO_CALLS, RESULTS], ANSWER)],
    "calls as JSON in a tag": create_custom_conversation('<tool_call>{"name": "NAME", "arguments": {}}</tool_call>', f"<tool_call>{JSON_CALL}</tool_call>", "<tool_response>Leith 2:40</tool_response>"),
    "calls in custom tags": create_custom_conversation("<tool_use><tool_name>NAME</tool_name></tool_use>", "<tool_use><tool_name>tide_at</tool_name><port>Leith</port><days>2</days></tool_use>", "<output>Leith 2:40</output>"),
    "LangChain's XML agent": create_custom_conversation("<tool>NAME</tool><tool_input>INPUT</tool_input>", '<tool>tide_at</tool><tool_input>{"port": "Leith", "days": 2}</tool_input>', "<observation>Leith 2:40</observation>"),
}  # fmt: skip


@pytest.mark.parametrize("recording", ONE_CONVERSATION.values(), ids=ONE_CONVERSATION)
def test_a_right_rewrite_is_verified(recording):
    program = Rewrite(questions=[[QUESTION]])
    outcome = verify(program, recording)
    assert outcome.verdict == "verified", outcome.differences
    call, answer = program.replies[:2]
    assert call["content"][-1]["input"] == {"port": "Leith", "days": 2}
    assert "Human" not in str(call)
    assert (answer["content"][-1]["text"], answer["stop_reason"]) == (ANSWER, "end_turn")


@pytest.mark.parametrize("output", ["Leith 3:40", "Leith 2", "Leith", ""])
@pytest.mark.parametrize("recording", ONE_CONVERSATION.values(), ids=ONE_CONVERSATION)
def test_a_wrong_result_is_not_verified(recording, output):
    program = Rewrite(f"for r in results: r['content'] = {output!r}", [[QUESTION]])
    assert verify(program, recording).verdict != "verified"


def test_tools_that_only_prose_describes_take_the_rewritten_types():
    system = f"{RULES}\n\n{SKELETON}\n\ntide_at(port, days): High water.\nwind: The wind now."
    outcome = verify(Rewrite(questions=[[QUESTION]]), create_conversation(*LEITH, system=system))
    assert outcome.verdict == "verified", outcome.differences


def test_an_unnamed_input_in_the_assistants_turn_is_the_tools_only_argument():
    options = {"system": "search: Finds a tide.", "settings": {"stop_sequences": ["</tool_input>"]}}
    call = "<tool>search</tool><tool_input>Leith"
    history = f"{call}</tool_input><observation>calm</observation>"
    recording = [
        create_line([QUESTION], call, "</tool_input>", **options),
        create_line([QUESTION, history], ANSWER, **options),
    ]
    schema = {"type": "object", "properties": {"query": {"type": "string"}}}
    tools = [{"name": "search", "description": "Finds a tide.", "input_schema": schema}]
    program = Rewrite("del request['system']", [[QUESTION]], tools)
    outcome = verify(program, recording)
    assert outcome.verdict == "verified", outcome.differences
    assert program.replies[0]["content"][-1]["input"] == {"query": "Leith"}


def test_the_words_around_a_plain_result_need_review():
    recording = [FIRST, create_line([QUESTION, CALL, "Check this twice: Leith 2:40"], ANSWER)]
    assert verify(Rewrite(questions=[[QUESTION]]), recording)[:2] == (
        "needs-review",
        {"prose-changed"},
    )


def test_a_result_that_was_escaped_for_xml_may_be_sent_as_it_is():
    recording = create_conversation(QUESTION, CALL, RESULTS.replace("Leith", "A &amp; B"), ANSWER)
    program = Rewrite("for r in results: r['content'] = 'A & B 2:40'", [[QUESTION]])
    assert verify(program, recording, is_single_run=True).verdict == "verified"


def test_a_scripted_reply_to_the_definitions_may_go_after_a_review():
    recording = create_conversation(SYSTEM, "Ready.", *LEITH, system=None)[1:]
    assert verify(Rewrite(questions=[[QUESTION]]), recording)[:2] == (
        "needs-review",
        {"prose-changed"},
    )


def test_a_prefill_may_stay_on_a_model_that_takes_it():
    change = "request['model'] = 'claude-haiku-4-5'; messages.append({'role': 'assistant', 'content': 'At'})"
    program = Rewrite(change, [[QUESTION]])
    outcome = verify(program, [create_line([QUESTION, "At"], " 2:40.")])
    assert (outcome.verdict, program.replies[0]["content"]) == (
        "verified",
        [{"type": "text", "text": " 2:40."}],
    )


def test_a_native_reply_is_replayed_with_its_own_thinking():
    request = {"system": RULES, "tools": TOOLS, "messages": [{"role": "user", "content": "Hi"}]}
    line = create_line([], "Hello.", request=request, mode="pass")
    line["response"]["content"].insert(0, {"type": "thinking", "thinking": "", "signature": "s"})
    program = Rewrite(questions=[["Hi"]])
    assert (verify(program, [line]).verdict, program.replies[0]["content"]) == (
        "verified",
        line["response"]["content"],
    )


def test_a_conversation_that_failed_after_a_reply_must_be_repeated():
    recording = [*RECORDING[:-1], SECOND | {"status": 529, "response": OVERLOADED}]
    program = Rewrite()
    program.questions = program.questions[:1]
    assert verify(program, recording).rules == {"conversation-unfinished"}


@pytest.mark.parametrize(("text", "rules"), [("Leith", set()), ("Hull", {"not-recorded"})])
def test_another_vendors_request_must_not_change(text, rules):
    model = "amazon.titan-embed-text-v1"
    line = FIRST | {
        "route": f"/model/{model}/invoke",
        "request": {"inputText": "Leith"},
        "response": {},
    }

    def embed_and_ask(responder):
        responder(Route("invoke", model), {"inputText": text})
        Rewrite(questions=[[QUESTION]])(responder)

    assert verify(embed_and_ask, [line, FIRST, SECOND]).rules == rules


def test_a_token_count_is_replayed_or_estimated():
    counts = []

    def count_and_ask(responder):
        request = {
            "model": "claude-sonnet-5-6",
            "messages": [{"role": "user", "content": QUESTION}],
        }
        counts.append(responder(Route("count"), request).body["input_tokens"])
        Rewrite(questions=[[QUESTION]])(responder)

    for recording in (ONE_CONVERSATION["a token count"], [FIRST, SECOND]):
        assert verify(count_and_ask, recording, is_single_run=True).verdict == "verified"
    assert counts[0] == 7 < counts[1]


def test_real_dialogues_are_verified_against_their_legacy_form():
    recording, requests = [], []
    for dialogue in read_shared_records("data/tau-bench/requests.jsonl")[:2]:
        native = dialogue | {"model": "claude-sonnet-5-6", "max_tokens": 999}
        legacy = migrate.to_xml_messages(native).value
        for end in range(1, len(native["messages"]), 2):
            request = legacy | {"messages": legacy["messages"][:end]}
            recording.append(create_line([], legacy["messages"][end]["content"], request=request))
            requests.append(native | {"messages": native["messages"][:end]})

    def send_requests(responder):
        for request in requests:
            responder(Route("messages"), request)

    assert verify(send_requests, recording, is_single_run=True).differences == []


@pytest.mark.parametrize(
    ("recording", "cause"),
    [
        pytest.param([], "no exchange with a reply", id="empty"),
        pytest.param([FIRST | {"status": 401}], "no exchange with a reply", id="only an error"),
        pytest.param([FIRST | {"response": {"content": 5}}], "no native form", id="no reply"),
        pytest.param([FIRST | {"response": None}], "no native form", id="null"),
        pytest.param([create_line(["Hi", "Hello", RESULTS], "So.")], "no native form", id="a result with no earlier request"),
    ],
)  # fmt: skip
def test_a_recording_that_proves_nothing_is_refused_without_naming_another_mode(recording, cause):
    with pytest.raises(InputError) as raised:
        verify(Rewrite(), recording)
    [problem] = raised.value.problems
    assert (cause in problem.cause, "--mode" in problem.remedy) == (True, False)
