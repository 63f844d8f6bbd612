"""The structure of one language's tables."""

from typing import NamedTuple

type Entries = tuple[str, ...]


# The start of a proper name or a placeholder.
NAME_START = "(?-i:[A-Z{$])"


class Language(NamedTuple):
    """The tables of one language. An entry is a regular expression, matched in any letter case.

    A vocabulary sentence consists of `call_phrases`, `syntax_phrases` and `connectives`, and has
    at least one of each of the first two. So that it cannot state a rule, no entry has a negation,
    number, quantifier, condition, word of order or time, or noun of an application. A word with a
    second meaning ("for", "to", "output", a comma) occurs only inside a phrase that excludes it.
    """

    # Entire sentences, with no wildcard.
    stock_sentences: Entries
    known_rules: Entries  # They are the user's, and never suspect.
    headings: Entries

    # The vocabulary, with no wildcard.
    call_phrases: Entries
    syntax_phrases: Entries
    connectives: Entries

    # Words that are searched for anywhere in a sentence. They never cause a removal.
    call_words: str
    tool_words: str
    tag_words: str
    format_words: str
    encoding_words: str  # Escaping and code fences.
    closing_words: str
    argument_words: str
    syntax_stems: tuple[str, ...]  # Each tag, format or encoding word has one, for a quick search.
    data_format_words: str  # They show that a "format" is that of an answer or a value.

    # The starts of sentences that show a text to be a prompt. They are matched with their spaces.
    personas: Entries
    directives: Entries

    # Words that have a capital only at the start of a sentence.
    sentence_openers: str = ""
    # If false, entries have no spaces, and are matched against the text without its whitespace.
    has_spaces: bool = True
