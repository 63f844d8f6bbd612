"""Compare the assistant's turns in a rewritten request with the recorded ones."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping

from migrate.bridge.translate.content import join_text, may_contain_legacy_block
from migrate.findings.catalog import verify_rules
from migrate.verify.differences import Difference, create_difference
from migrate.verify.recorded.script import Step
from migrate.verify.replay.replayer import hash_prompt, identify_thinking
from migrate.verify.transcript import Transcript, TranscriptTurn, remove_whitespace

_REMEDY = "Append each reply's whole content to the messages, unchanged."


def check_thinking(
    request: Transcript, known_blocks: Mapping[str, int | None]
) -> Iterator[Difference]:
    """Yield a failure if a thinking block of `request` is not one of `known_blocks`."""
    for block in request.thinking:
        if (key := identify_thinking(block)) not in known_blocks:
            yield create_difference(
                verify_rules.THINKING_CHANGED,
                "a thinking block came back changed, which the API refuses",
                "Send it back with all of its thinking text and its signature.",
                values=(None, block),
            )
            return
        if known_blocks[key] not in (None, hash_prompt(request)):
            yield create_difference(
                verify_rules.THINKING_PROMPT_CHANGED,
                "thinking is sent back under another system text or other tools",
                "Keep both the same throughout a conversation, since the newest models check them.",
            )


def compare_assistant_turns(step: Step, request: Transcript) -> Iterator[Difference]:
    """Yield a difference for each assistant's text of `step` that `request` lost or changed."""
    reply_texts = _collect_reply_texts(step)
    rewritten_texts: dict[tuple[int, bool], deque[str]] = defaultdict(deque)
    for turn in request.turns:
        if turn.role == "assistant":
            rewritten_texts[turn.call_offset, turn.has_calls].append(turn.text)
    for index, turn in enumerate(step.transcript.turns):
        if turn.role != "assistant":
            continue
        # Legacy programs trim a reply before they send it back, where a rewrite may send it whole.
        accepted_texts = {remove_whitespace(turn.text), *reply_texts.get(index, ())}
        texts = rewritten_texts[turn.call_offset, turn.has_calls]
        matching_indexes = (
            i for i, text in enumerate(texts) if remove_whitespace(text) in accepted_texts
        )
        if (match_index := next(matching_indexes, None)) is not None:
            for _ in range(match_index + 1):
                texts.popleft()
        else:
            is_scripted = index == 1 and index not in reply_texts
            is_priming = is_scripted and may_contain_legacy_block(step.transcript.first_user_text)
            yield _describe_change(turn, texts[0] if texts else "", is_priming=is_priming)


def _collect_reply_texts(step: Step) -> dict[int, set[str]]:
    """Return the forms of each earlier reply's text, by the index of the turn that repeats it."""
    texts: dict[int, set[str]] = {}
    previous_step = step.previous
    while previous_step and (reply := previous_step.form.reply):
        text = join_text(reply["content"])
        forms = text, text + (reply.get("stop_sequence") or "")
        texts[len(previous_step.transcript.turns)] = set(map(remove_whitespace, forms))
        previous_step = previous_step.previous
    return texts


def _describe_change(turn: TranscriptTurn, text: str, *, is_priming: bool) -> Difference:
    values = turn.text or None, text or None
    if turn.has_calls and not text:
        message = "the text that came with a call is not sent back"
        return create_difference(verify_rules.REPLY_TEXT_DROPPED, message, _REMEDY)
    if is_priming and not turn.has_calls:
        return create_difference(
            verify_rules.PROSE_CHANGED,
            "the scripted reply to the definitions is lost or changed",
            "Restore it, or have the change approved.",
            subject="scripted reply",
            values=(turn.text, None),
        )
    subject = "the text beside a call" if turn.has_calls else "an earlier answer"
    message = f"{subject} is {'changed' if text else 'lost'}"
    return create_difference(verify_rules.ANSWER_CHANGED, message, _REMEDY, values=values)
