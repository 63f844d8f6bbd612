"""The dialogue of `convert --review`, on standard error and standard input."""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
lazy import readline

from migrate.cli.config import SetupError
from migrate.cli.terminal import is_terminal, print_message, select_styler
from migrate.codemod.suspect_survey import DistinctSentence
from migrate.files.review_file import ReviewFileError, append_decision
from migrate.findings import format_count, truncate
from migrate.legacy.review_decisions import Decision
from migrate.text.terminal_escape import escape_line

_QUESTION = "[k]eep, [d]elete, [r]eplace, [s]kip, [q]uit reviewing? "
_HELP = """\
  k  The sentence is yours, and stays.
  d  It only teaches the XML format, and is removed from every prompt.
  r  You type a new sentence, which replaces it in every prompt.
  s  It stays for now, and the next review asks again.
  q  This sentence and the remaining ones are skipped."""
_PAST_TENSES = {"keep": "kept", "delete": "deleted", "replace": "replaced"}
_MAX_WIDTH = 100


def review_sentences(sentences: Sequence[DistinctSentence], path: str) -> None:
    """Ask about each of `sentences`, and append each decision to the review file at `path`."""
    if not sentences:
        print_message("No sentence needs a review.")
        return
    total = format_count(len(sentences), "sentence")
    print_message(f"{total} may teach the XML format. Answer ? for help.")
    print_message(f"Each answer is saved in {escape_line(path)}.")
    action_counts: Counter[str] = Counter()
    try:
        with suppress(EOFError):
            for number, sentence in enumerate(sentences, 1):
                print_message(_format_sentence(sentence, f"[{number:,}/{len(sentences):,}]"))
                if decision := _ask_and_save(sentence.first.text, path):
                    action_counts[decision.action] += 1
    except KeyboardInterrupt:
        print_message("\nInterrupted. The answers so far are saved, and nothing was converted.")
        raise
    counts = [f"{action_counts[key]:,} {word}" for key, word in _PAST_TENSES.items()]
    skipped_count = len(sentences) - action_counts.total()
    advice = f" Commit {escape_line(path)}." if action_counts else ""
    print_message(f"\nReviewed: {', '.join(counts)}, {skipped_count:,} skipped.{advice}\n")


def _format_sentence(sentence: DistinctSentence, progress: str) -> str:
    """Return a heading that starts with `progress`, and `sentence` between its context lines."""
    style, width = select_styler(err=True), min(shutil.get_terminal_size().columns, _MAX_WIDTH) - 5
    extent = format_count(sentence.prompt_count, "prompt")
    if sentence.file_count > 1:
        extent += f" of {sentence.file_count:,} files"
    location = f"{escape_line(sentence.path)}:{sentence.line}"
    heading = f"In {extent}, {'first ' * (sentence.prompt_count > 1)}at {location}"
    text, _, before, after = sentence.first
    # A list or heading marker belongs on the sentence's line.
    earlier_lines, _, line_start = before.rpartition("\n")
    if not any(map(str.isalpha, line_start)):
        before, text = earlier_lines, line_start.lstrip() + text
    # Only a terminal has a width, and a log is easier to search if the sentence is on one line.
    lines = [escape_line(text)]
    if is_terminal(sys.stderr):
        lines = textwrap.wrap(lines[0], max(width, 20), break_on_hyphens=False)
    return "\n".join(
        [
            f"\n{style(progress, bold=True)} {heading}",
            *(
                style(f"  | {line}", dim=True)
                for line in _trim_context(before, width, keep_end=True)
            ),
            *(style(f"  > {line}", fg="yellow", bold=True) for line in lines),
            *(style(f"  | {line}", dim=True) for line in _trim_context(after, width)),
        ]
    )


def _trim_context(context: str, width: int, *, keep_end: bool = False) -> list[str]:
    """Return the non-blank lines of `context`, escaped, and cut to `width` characters."""
    step = -1 if keep_end else 1
    lines = filter(None, (line.strip().replace("\t", " ") for line in context.split("\n")))
    return [escape_line(truncate(line[::step], max(width, 20))[::step]) for line in lines]


def _ask_and_save(sentence: str, path: str) -> Decision | None:
    """Return the decision for `sentence` once it is saved at `path`, or `None` for a skip."""
    while decision := _ask_decision(sentence):
        try:
            append_decision(path, sentence, decision)
        except UnicodeEncodeError:
            print_message("  Not saved: the sentence or its replacement is not valid Unicode.")
        except ReviewFileError as error:
            raise SetupError(f"{error} The last answer was not saved.") from None
        else:
            return decision
    return None


def _ask_decision(sentence: str) -> Decision | None:
    """Return the answer for `sentence`, or `None` for a skip. Raise `EOFError` to skip the rest."""
    while True:
        match _read_answer(_QUESTION).lower():
            case "k" | "keep":
                return Decision("keep")
            case "d" | "delete":
                return Decision("delete")
            case "r" | "replace":
                if replacement := _read_answer("New text (empty to go back): ", recall=sentence):
                    return Decision("replace", replacement)
            case "s" | "skip":
                return None
            case "q" | "quit":
                raise EOFError
            case _:
                print_message(_HELP)


def _read_answer(question: str, *, recall: str = "") -> str:
    """Print `question` and return the next line of input, stripped. Raise `EOFError` at the end.

    At a terminal the line can be edited, and the up arrow recalls the text `recall`.
    """
    try:
        # `input` writes to standard output, which otherwise receives only the result.
        if all(map(is_terminal, (sys.stdin, sys.stdout, sys.stderr))):
            _set_history(recall)
            return input(question).strip()
        print_message(question, end="")
        if sys.stdin is None or not (data := sys.stdin.buffer.readline()):
            raise EOFError
    except EOFError:
        print_message("")
        raise
    answer = data.decode(sys.stdin.encoding, "surrogateescape").removeprefix("\ufeff").strip()
    if not is_terminal(sys.stdin):
        print_message(escape_line(answer))
    return answer


def _set_history(text: str) -> None:
    with suppress(ImportError):  # Windows has no readline, since its console edits lines itself.
        readline.clear_history()
        if text and text.isprintable():
            readline.add_history(text)
