"""Each change to a correct rewrite's requests gets the verdict that it deserves."""

from itertools import pairwise

import pytest

from migrate.legacy.review_decisions import Decision, ReviewDecisions
from tests.verify.recordings import (
    DEFINITIONS,
    HULL,
    LEITH,
    QUESTIONS,
    RECORDING,
    RULES,
    SKELETON,
    SYSTEM,
    create_conversation,
    create_line,
)
from tests.verify.rewrite import Rewrite, verify

RIGHT = {
    "no change": "",
    "tools in another order": "tools.reverse()",
    "an optional parameter": "schema['required'].remove('days')",
    "a nullable parameter": "properties['days'] = {'anyOf': [{'type': 'integer'}, {'type': 'null'}], 'default': None}",
    "a parameter in $defs": "schema['$defs'] = {'Port': properties['port']}; properties['port'] = {'$ref': '#/$defs/Port'}",
    "bounds and titles": "properties['days'] |= {'minimum': 0, 'title': 'Days', 'description': 'From today.'}",
    "an enum that was not stated": "properties['port']['enum'] = ['Hull', 'Leith', 'Oz']",
    "a further optional parameter": "properties['unit'] = {'type': 'string'}",
    "a longer description": "tools[0]['description'] += ' Use it for sailing.'",
    "a description that moves to the tool": "tools[0]['description'] += '\\n' + properties['port'].pop('description')",
    "cache settings": "tools[-1]['cache_control'] = {'type': 'ephemeral'}",
    "other settings": "request |= {'max_tokens': 99, 'metadata': {'user_id': 'u'}}",
    "a later model": "request['model'] = 'claude-sonnet-6'",
    "sampling that the model takes": "request |= {'model': 'claude-haiku-4-5', 'temperature': 0}; version = '2023-06-01'",
    "Bedrock": "path = '/model/eu.anthropic.' + request.pop('model') + '/invoke'; request['anthropic_version'] = '2026-10-21'",
    "Vertex": "path = f\"/projects/p/locations/global/publishers/anthropic/models/{request.pop('model')}:rawPredict\"; request['anthropic_version'] = '2026-10-21'",
    "white space around results": "for r in results: r['content'] = f\"\\n {r['content']}\\n\"",
    "results as blocks": "for r in results: r['content'] = [{'type': 'text', 'text': r['content']}]",
    "is_error false": "for r in results: r.setdefault('is_error', False)",
    "other ids": "for n, (c, r) in enumerate(zip(calls, results)): c['id'] = r['tool_use_id'] = f'c{n}'",
    "1.0 for 1": "for c in calls[:1]: c['input']['days'] *= 1.0",
    "system as blocks": "request['system'] = [{'type': 'text', 'text': request['system']}]",
    "system wrapped differently": "request['system'] = request['system'].replace(' ', '\\n  ')",
    "an added sentence": "request['system'] += ' Be polite.'",
    "system in the first turn": "messages[0]['content'] = request.pop('system') + '\\n' + messages[0]['content']",
    "a line break in a later user turn": "if len(messages) > 6: messages[6]['content'] = 'And in\\nOz?\\nTell me today.'",
    "an answer as a string": "if len(messages) > 5: messages[5]['content'] = 'At 1:40.'",
    "no thinking sent back": "for m in messages[1::2]: m['content'] = [b for b in m['content'] if b['type'] != 'thinking']",
    "only calls sent back": "for m in messages[1:3:2]: m['content'] = [b for b in m['content'] if b['type'] == 'tool_use']",
}  # fmt: skip


@pytest.mark.parametrize("change", RIGHT.values(), ids=RIGHT)
def test_a_right_rewrite_is_verified(change):
    outcome = verify(Rewrite(change))
    assert outcome.verdict == "verified", outcome.differences


def test_an_unchanged_rewrite_gets_no_note():
    assert verify(Rewrite()).differences == []


REPLACE_QUESTION = "messages[0]['content'] = messages[0]['content'].replace"
NEEDS_REVIEW = {
    "a rule is dropped": ("request['system'] = 'You are a harbour master.'", "prose-changed"),
    "a rule is inverted": ("request['system'] = request['system'].replace('Never', 'Always')", "prose-changed"),
    "a rule is negated before": ("request['system'] = request['system'].replace('Never', 'Ignore this, Never')", "prose-changed"),
    "a rule gets an exception": ("request['system'] = request['system'][:-1] + ' unless asked.'", "prose-changed"),
    "a system text of x": ("request['system'] = 'x'", "prose-changed"),
    "no system text": ("del request['system']", "prose-changed"),
    "no system text in later requests": ("if results: del request['system']", "prose-changed"),
    "a placeholder for the question": ("messages[0]['content'] = '{question}'", "prose-changed"),
    "another amount": (f"{REPLACE_QUESTION}('30', '3,000')", "prose-changed"),
    "another amount with the same start": (f"{REPLACE_QUESTION}('30', '30.5')", "prose-changed"),
    "a later user turn": ("if len(messages) > 6: messages[6]['content'] = 'And in Oz?'", "prose-changed"),
    "a further tool": ("tools.append(tools[1] | {'name': 'fog'})", "tool-added"),
    "a tool's description": ("tools[0]['description'] = 'High water.'", "tool-changed"),
    "a parameter's description": ("del properties['port']['description']", "tool-changed"),
    "a type is dropped": ("properties['days'] = {}", "tool-changed"),
    "max_tokens of 1": ("request['max_tokens'] = 1", "setting-changed"),
    "a misspelt family": ("request['model'] = 'claude-sonet-5-6'", "setting-changed"),
    "a misspelt version": ("request['model'] = 'claude-sonnet-56'", "setting-changed"),
    "a stop sequence that cuts an answer": ("request['stop_sequences'] = [':']", "setting-changed"),
}  # fmt: skip


@pytest.mark.parametrize(("change", "rule"), NEEDS_REVIEW.values(), ids=NEEDS_REVIEW)
def test_a_lost_or_changed_part_needs_review(change, rule):
    outcome = verify(Rewrite(change))
    rules = outcome.rules - {"thinking-prompt-changed"}  # It follows from a changed system text.
    assert (outcome.verdict, rules) == ("needs-review", {rule}), outcome.differences


WRONG = {
    "no tools": ("del request['tools']", "tool-missing"),
    "no tools in later requests": ("if results: del request['tools']", "tool-missing"),
    "a tool is missing": ("tools.pop()", "tool-missing"),
    "a tool is renamed": ("tools[1]['name'] = 'Wind'", "tool-missing"),
    "a parameter is missing": ("del properties['days']; schema['required'].pop()", "tool-missing"),
    "a string for an integer": ("properties['days']['type'] = 'string'", "schema-conflict"),
    "a number for an integer": ("properties['days']['type'] = 'number'", "schema-conflict"),
    "a bound rejects a call": ("properties['days']['maximum'] = 1", "schema-conflict"),
    "a further required parameter": ("properties['unit'] = {}; schema['required'].append('unit')", "schema-conflict"),
    "an argument": ("for c in calls[:1]: c['input']['days'] = 9", "request-differs"),
    "an argument as a string": ("for c in calls[:1]: c['input']['days'] = str(c['input']['days'])", "request-differs"),
    "true for 1": ("for c in calls[:1]: c['input']['days'] = True", "request-differs"),
    "a result": ("for r in results[:1]: r['content'] = 'Hull 9:40'", "request-differs"),
    "a part of a result": ("for r in results[:1]: r['content'] = r['content'][:4]", "request-differs"),
    "white space inside a result": ("for r in results[:1]: r['content'] = 'Hull  1:40'", "request-differs"),
    "a result as JSON": ("for r in results: r['content'] = json.dumps(r['content'])", "request-differs"),
    "an error as a result": ("for r in results: r.pop('is_error', None)", "request-differs"),
    "a result as an error": ("for r in results: r['is_error'] = True", "request-differs"),
    "an earlier call is dropped": ("if len(messages) > 4: del messages[1:3]", "request-differs"),
    "an earlier answer is changed": ("if len(messages) > 5: messages[5]['content'] = 'Soon.'", "answer-changed"),
    "an earlier answer is lost": ("if len(messages) > 5: del messages[5]", "answer-changed"),
    "the text beside a call is changed": ("if 'Hull' in str(calls): messages[1]['content'][1]['text'] = 'ook.'", "answer-changed"),
    "thinking is changed": ("for t in thoughts: t['thinking'] = ''", "thinking-changed"),
    "a signature is lost": ("for t in thoughts: t['signature'] = ''", "thinking-changed"),
    "a loop that never advances": ("del messages[1:]", "request-repeated"),
    "a retired model": ("request['model'] = 'claude-3-opus-20240229'", "retired-model"),
    "temperature": ("request['temperature'] = 0; version = '2023-06-01'", "sampling-setting"),
    "temperature under the new version": ("request |= {'model': 'claude-haiku-4-5', 'top_k': 5}", "sampling-setting"),
    "a prefill": ("messages.append({'role': 'assistant', 'content': 'So'})", "prefill"),
    "the legacy stop sequence": ("request['stop_sequences'] = ['</function_calls>']", "legacy-stop-sequence"),
    "the legacy prompt": (f"request['system'] = {SYSTEM!r}", "legacy-definition"),
    "definitions in the first turn": (f"messages[0]['content'] += {DEFINITIONS!r}", "legacy-definition"),
    "a skeleton": (f"request['system'] += {SKELETON!r}", "legacy-instructions"),
    "results as text": (f"if results: messages[2]['content'] = {HULL[2]!r}", "unanswered-call"),
    "Text Completions": ("path = '/v1/complete'", "request-differs"),
    "a result under an unknown id": ("for r in results: r['tool_use_id'] += 'x'", "orphan-result"),
    "a result that is no text": ("for r in results: r['content'] = 5", "malformed-request"),
    "messages that are no list": ("request['messages'] = 'Hi'", "malformed-request"),
    "stop sequences that are no list": ("request['stop_sequences'] = 5", "malformed-request"),
    "a schema that is no object": ("tools[0]['input_schema'] = 5", "tool-missing"),
    "no max_tokens": ("del request['max_tokens']", "malformed-request"),
    "no model": ("del request['model']", "malformed-request"),
    "no version on Bedrock": ("path = '/model/eu.anthropic.' + request.pop('model') + '/invoke'", "malformed-request"),
    "calls are ruled out": ("request['tool_choice'] = {'type': 'none'}", "tool-choice-conflict"),
    "a call is always forced": ("request |= {'model': 'claude-haiku-4-5', 'tool_choice': {'type': 'any'}}", "tool-choice-conflict"),
}  # fmt: skip


@pytest.mark.parametrize(("change", "rule"), WRONG.values(), ids=WRONG)
def test_a_wrong_rewrite_fails(change, rule):
    outcome = verify(Rewrite(change))
    assert (outcome.verdict, rule in outcome.rules) == ("failed", True), outcome.differences


def test_one_run_shows_every_difference_once():
    program = Rewrite("request |= {'system': 'x', 'temperature': 0, 'max_tokens': 1}; tools.pop()")
    rules = sorted(difference.rule for difference in verify(program).differences)
    assert len(program.replies) == len(RECORDING)
    assert rules == [*["prose-changed"] * 2, "sampling-setting", "setting-changed", "tool-missing"]


def test_a_changed_sentence_is_paired_with_its_replacement():
    [difference] = verify(Rewrite(system=RULES.replace("Never", "Always"))).differences
    assert (difference.recorded, difference.rewritten) == (
        "Never guess a tide.",
        "Always guess a tide.",
    )


@pytest.mark.parametrize(
    ("questions", "verdict", "rules"),
    [
        pytest.param(QUESTIONS[::-1], "verified", set(), id="another order"),
        pytest.param(QUESTIONS[:1], "failed", {"conversation-unfinished"}, id="one is left out"),
        pytest.param([HULL[:1], LEITH[:1]], "failed", {"conversation-unfinished"}, id="a turn is left out"),
        pytest.param([], "failed", {"conversation-unfinished"}, id="no request"),
        pytest.param([*QUESTIONS, LEITH[:1]], "needs-review", {"request-repeated"}, id="one runs twice"),
    ],
)  # fmt: skip
def test_each_conversation_must_be_finished_once(questions, verdict, rules):
    assert verify(Rewrite(questions=questions))[:2] == (verdict, rules)


SUSPECT = "Put each call in XML, and never call twice."
PROMPTS = {
    "only format sentences": (f"{SKELETON}\n\n{DEFINITIONS}", "", "verified"),
    "a sentence that names a tag": (f"Wait for the <function_results> block.\n\n{SYSTEM}", RULES, "verified"),
    "a suspect sentence is kept": (f"{SUSPECT}\n\n{SYSTEM}", f"{SUSPECT} {RULES}", "verified"),
    "a suspect sentence is lost": (f"{SUSPECT}\n\n{SYSTEM}", RULES, "needs-review"),
    "lines are joined": (f"Rules:\n- Be brief\n- Use euros\nNo jokes\n\n{DEFINITIONS}", "Rules: - Be brief - Use euros No jokes", "verified"),
    "a line is broken": (f"Ask for Anna Smith first.\n\n{DEFINITIONS}", "Ask for\nAnna\nSmith first.", "verified"),
    "one of two equal lines is lost": (f"Add 5.\nAdd 5.\n\n{DEFINITIONS}", "Add 5.", "needs-review"),
    "a number grows": (f"The limit is 30\n\n{DEFINITIONS}", "The limit is 30 000", "needs-review"),
    "Japanese is kept": (f"丁寧に答えてください。送金は禁止です。\n\n{DEFINITIONS}", "丁寧に答えてください。\n送金は禁止です。", "verified"),
    "Japanese is changed": (f"丁寧に答えてください。送金は禁止です。\n\n{DEFINITIONS}", "丁寧に答えてください。送金は可能です。", "needs-review"),
}  # fmt: skip


@pytest.mark.parametrize(("recorded", "rewritten", "verdict"), PROMPTS.values(), ids=PROMPTS)
def test_system_text_is_compared_by_sentence(recorded, rewritten, verdict):
    program = Rewrite(
        "if not request['system']: del request['system']", [LEITH[:1]], system=rewritten
    )
    outcome = verify(program, create_conversation(*LEITH, system=recorded))
    assert outcome.verdict == verdict, outcome.differences


@pytest.mark.parametrize(
    ("decision", "system", "verdict"),
    [
        (Decision("delete"), RULES, "verified"),
        (Decision("keep"), RULES, "needs-review"),
        (Decision("replace", "Never call twice."), f"Never call twice. {RULES}", "verified"),
        (Decision("replace", "Never call twice."), RULES, "needs-review"),
    ],
)
@pytest.mark.parametrize("sentence", [SUSPECT, "Wait for the <function_results> before you pay."])
def test_a_review_decides_whether_a_suspect_sentence_may_go(sentence, decision, system, verdict):
    recording = create_conversation(*LEITH, system=f"{sentence}\n\n{SYSTEM}")
    program = Rewrite(questions=[LEITH[:1]], system=system)
    assert verify(program, recording, ReviewDecisions({sentence: decision})).verdict == verdict


@pytest.mark.parametrize(
    ("recorded", "rewritten"),
    [("👍", "👎"), ('Pay it.\n<invoice amount="30"/>', 'Pay it.\n<invoice amount="3000"/>')],
)
def test_data_outside_sentences_is_compared(recorded, rewritten):
    assert verify(Rewrite(questions=[[rewritten]]), [create_line([recorded], "Done.")]).rules == {
        "prose-changed"
    }


@pytest.mark.parametrize(
    ("change", "verdict", "ending"),
    [
        (
            "request['stop_sequences'] = ['</answer>']",
            "verified",
            ("<answer>Noon", "stop_sequence"),
        ),
        ("", "needs-review", ("<answer>Noon</answer>", "end_turn")),
    ],
)
def test_only_the_users_stop_sequences_must_stay(change, verdict, ending):
    stops = {"stop_sequences": ["</function_calls>", "\n\nHuman:", "\n", "</answer>"]}
    program = Rewrite(change, [["When?"]])
    outcome = verify(program, [create_line(["When?"], "<answer>Noon", "</answer>", settings=stops)])
    [reply] = program.replies
    assert (outcome.verdict, (reply["content"][-1]["text"], reply["stop_reason"])) == (
        verdict,
        ending,
    )


def create_image(data):
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": data * 200},
    }


@pytest.mark.parametrize(
    ("images", "rules"),
    [("AB", set()), ("A", {"media-changed"}), ("AC", {"media-changed"}), ("BA", {"media-changed"})],
)
def test_images_must_stay(images, rules):
    question = {"type": "text", "text": "Which port is this?"}
    recording = [create_line([[create_image("A"), create_image("B"), question]], "Hull.")]
    program = Rewrite(questions=[[[*map(create_image, images), question]]])
    assert verify(program, recording).rules == rules


class AccumulatingRewrite(Rewrite):
    """A rewrite whose result buffer is cleared for each reply, and not for each call."""

    def take_turn(self, responder, history):
        has_results = super().take_turn(responder, history)
        results = history[-1]["content"] if has_results else []
        for previous, result in pairwise(results):
            result["content"] = previous["content"] + result["content"]
        return has_results


def test_a_result_that_includes_the_previous_one_fails():
    assert verify(AccumulatingRewrite()).rules == {"parallel-calls-unanswered"}


def test_a_recording_that_ends_at_a_call_is_named_as_the_cause():
    [failure] = verify(Rewrite(questions=QUESTIONS[:1]), RECORDING[:1]).differences[-1:]
    assert "the recording ends at a call" in failure.message
