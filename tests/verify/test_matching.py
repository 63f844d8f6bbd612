"""A request gets the reply of the recorded one with its calls, results and nearest prompt."""

import random

import pytest

from migrate.verify.replay import nearest
from tests.verify.recordings import (
    create_conversation,
    create_line,
    format_calls,
    format_invoke,
    format_result,
    format_results,
)
from tests.verify.rewrite import Rewrite, verify


def list_answers(program):
    return [reply["content"][-1]["text"] for reply in program.replies]


@pytest.mark.parametrize(
    ("recorded", "reworded"),
    [
        (["From Hull to Leith?", "From Leith to Hull?"], ["Sail from Hull to Leith", "Sail from Leith to Hull"]),
        (["東京の満潮はいつですか", "大阪の満潮はいつですか"], ["東京の満潮を教えて", "大阪の満潮を教えて"]),
        (["Tides?", "Tides!"], ["Tides?", "Tides!"]),
    ],
)  # fmt: skip
def test_similar_prompts_are_distinguished(recorded, reworded):
    program = Rewrite(questions=[[question] for question in reworded[::-1]], system="Hi.")
    verify(program, [create_line([text], f"Answer {n}") for n, text in enumerate(recorded)])
    assert list_answers(program) == ["Answer 1", "Answer 0"]


def test_a_request_that_was_recorded_twice_gets_its_replies_in_order():
    program = Rewrite(questions=[["Toss."]] * 2)
    outcome = verify(program, [create_line(["Toss."], "Heads."), create_line(["Toss."], "Tails.")])
    assert (outcome.verdict, list_answers(program)) == ("verified", ["Heads.", "Tails."])


def test_equal_turns_of_a_chat_get_their_own_replies():
    program = Rewrite(questions=[["Go on."] * 3])
    outcome = verify(
        program, create_conversation("Go on.", "One.", "Go on.", "Two.", "Go on.", "Three.")
    )
    assert (outcome.verdict, list_answers(program)) == ("verified", ["One.", "Two.", "Three."])


def test_a_chat_that_forgets_its_history_fails():
    recording = create_conversation("Hello.", "Hi.", "Who am I?", "A sailor.")
    assert verify(Rewrite(questions=[["Hello."], ["Who am I?"]]), recording).rules == {
        "answer-changed"
    }


def test_another_conversations_result_is_a_failure():
    call = format_calls(format_invoke("wind"))
    recording = [
        *create_conversation(
            "Wind in Hull?", call, format_results(format_result("wind", "gale")), "Gale."
        ),
        *create_conversation(
            "Wind in Leith?", call, format_results(format_result("wind", "calm")), "Calm."
        ),
    ]
    [difference] = verify(Rewrite(questions=[["Wind in Hull?"]]), recording).differences
    assert (difference.rule, difference.recorded, difference.rewritten) == (
        "request-differs",
        "gale",
        "calm",
    )


def test_a_query_scores_a_bounded_number_of_many_prompts(monkeypatch):
    generator = random.Random(0)
    words = [f"word{number}" for number in range(50)]
    questions = [" ".join(generator.choices(words, k=12)) + "." for _ in range(200)]
    recording = [create_line([question], question) for question in questions]
    generator.shuffle(questions)
    select_candidates, counts = nearest.NearestIndex._select_candidates, []

    def count_candidates(index, query):
        candidates = list(select_candidates(index, query))
        counts.append(len(candidates))
        return candidates

    monkeypatch.setattr(nearest.NearestIndex, "_select_candidates", count_candidates)
    program = Rewrite(questions=[[f"Please answer. {question}"] for question in questions])
    assert (verify(program, recording).verdict, list_answers(program)) == ("verified", questions)
    assert sum(counts) < 70 * len(questions)
