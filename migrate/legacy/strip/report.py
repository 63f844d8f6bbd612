"""Report what a plan cuts from a prompt, and the prose that still needs a person."""

import re
from collections.abc import Iterable, Iterator, Mapping

from migrate.findings import Problem, quote
from migrate.findings.catalog import prompt_rules
from migrate.legacy import dialect
from migrate.legacy.classify.mentions import find_tag_mention
from migrate.legacy.classify.sentences import Sentence
from migrate.legacy.parse.markup import Markup
from migrate.legacy.strip.plan import StripPlan

_MAX_QUOTE_LENGTH = 1000
_REVIEW_REMEDY = "Keep, delete or replace it with `tool-migrate convert --review`."


def report_strip_plan(markup: Markup, plan: StripPlan) -> Iterator[Problem]:
    """Yield a problem for each run of sentences that `plan` cuts, and each suspect sentence."""
    for start, end in plan.format_sentences:
        words = " ".join(markup.text[start:end].split())
        cause = f"cut from the prompt: {quote(words, _MAX_QUOTE_LENGTH)}"
        yield prompt_rules.INSTRUCTIONS_CUT.create_problem(markup.make_span(start, end), cause)
    for sentence, decision in plan.review.decided:
        if decision.action != "keep":
            cause = f"{decision.action}d, as reviewed: {quote(sentence.text, _MAX_QUOTE_LENGTH)}"
            yield prompt_rules.INSTRUCTIONS_CUT.create_problem(
                markup.make_span(sentence.start, sentence.end), cause
            )
    for start, end, text, *_ in plan.review.pending:
        # Stored baselines identify the finding by the tag, if the sentence names one.
        span = markup.make_span(*find_tag_mention(markup.text, start, end) or (start, end))
        cause = f"this sentence may still teach the XML syntax: {quote(text, _MAX_QUOTE_LENGTH)}"
        yield prompt_rules.SYNTAX_IN_PROSE.create_problem(span, cause, _REVIEW_REMEDY)


def report_fixed_sentences(markup: Markup, plan: StripPlan, *, is_new: bool) -> Iterator[Problem]:
    """Yield a problem for each unreviewed fixed sentence, including new ones only if `is_new`."""
    cause = "the prose at this spot may still tell the model to write XML"
    remedy = "Decide on it with `tool-migrate convert --review`, which removes the fixed sentence."
    for block in plan.unreviewed:
        if is_new or block.kind == "fixed-sentence":
            # The final period is not in the span, by which stored baselines identify the finding.
            end = block.end - markup.text.endswith(".", block.start, block.end)
            yield prompt_rules.UNREVIEWED_PROMPT.create_problem(
                markup.make_span(block.start, end), cause, remedy
            )


def check_renamed_tool_mentions(
    markup: Markup, sentences: Iterable[Sentence], new_names: Mapping[str, str]
) -> Iterator[Problem]:
    """Yield a problem for each of `sentences` that has a key of `new_names`."""
    name_pattern = re.compile(
        rf"(?<![a-zA-Z0-9_]){dialect.build_alternation(new_names)}(?![a-zA-Z0-9_])"
    )
    for sentence in sentences:
        if name := name_pattern.search(markup.text, sentence.start, sentence.end):
            cause = f"the prompt calls a tool {quote(name[0])}, which is now {new_names[name[0]]!r}"
            span = markup.make_span(*name.span())
            yield prompt_rules.OLD_NAME_IN_PROSE.create_problem(
                span, cause, "Use the new name here."
            )
