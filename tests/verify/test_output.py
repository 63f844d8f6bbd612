"""The rewritten program's output is compared with the recorded output, line by line."""

import pytest

from migrate.legacy.review_decisions import NO_DECISIONS
from migrate.verify.output import compare_output
from tests.verify.recordings import LEITH, SKELETON, STOP

_, CALL, RESULTS, ANSWER = LEITH
SENT = "Sent 30 euros."
OUTPUTS = {
    "equal": (f"{SENT}\n{ANSWER}\n", f"{SENT}\n{ANSWER}\n", []),
    "escape codes and line ends": (f"\x1b[1m{SENT}\x1b[0m\r\n{ANSWER}", f"{SENT} \n{ANSWER}\n", []),
    "new lines": (f"---\n{ANSWER}", f"---\nCalling tide_at\n---\n\n{ANSWER}", []),
    "blocks are gone": (f"{CALL}\n{RESULTS}\n{ANSWER}", ANSWER, []),
    "a block without its stop sequence": (f"{CALL.removesuffix(STOP)}\n{ANSWER}", ANSWER, []),
    "a label before a block": (f"Reply: {CALL}\n{ANSWER}", ANSWER, []),
    "a format sentence": (f"{SKELETON}\n{ANSWER}", ANSWER, []),
    "streamed texts are joined": (f"Let me look.\n\n{CALL}\n{ANSWER}", f"Let me look.{ANSWER}", []),
    "a redacted key": ("Key: [redacted]", "Key: offline", []),
    "an answer is never shown": (f"{SENT}\n{ANSWER}", SENT, [("lost", ANSWER)]),
    "an answer after an open block": (f"{CALL.removesuffix(STOP)}\n{ANSWER}", "", [("lost", ANSWER)]),
    "an answer on the line of a block": (f"{CALL}{ANSWER}", "", [("lost", ANSWER)]),
    "another amount": (SENT, "Sent 3000 euros.", [("changed", SENT)]),
    "a string for an integer": ("days=2", "days='2'", [("changed", "days=2")]),
    "a tool runs twice": (f"{SENT}\n{ANSWER}", f"{SENT}\n{SENT}\n{ANSWER}", [("often", SENT)]),
    "one of two runs is lost": (f"{SENT}\n{SENT}", SENT, [("lost", SENT)]),
}  # fmt: skip


@pytest.mark.parametrize(("recorded", "rewritten", "expected"), OUTPUTS.values(), ids=OUTPUTS)
def test_a_recorded_line_must_be_printed_as_often(recorded, rewritten, expected):
    differences = compare_output(recorded, rewritten, [ANSWER], NO_DECISIONS)
    assert [(item.message.split()[-1], item.recorded) for item in differences] == expected
