"""A result does not depend on the sources that were read before it."""

import copy

import pytest

import migrate
from migrate.conversion import ReadOptions, read_source
from migrate.legacy.read.cache import ReadCache
from tests.support.builders import format_definition, format_parameter

_SYSTEM = (
    f"{format_definition('search', format_parameter('query'))}\n\nWrite each tool call in XML tags."
)


@pytest.mark.parametrize(
    "source",
    [
        _SYSTEM,
        f"{_SYSTEM}\n\nHuman: Hello.",
        {"system": _SYSTEM, "messages": [{"role": "user", "content": "Hello."}]},
    ],
    ids=["prompt", "transcript", "request"],
)
def test_mutating_a_result_does_not_change_the_next(source):
    first = migrate.to_json(source).value
    expected = copy.deepcopy(first)
    first["tools"][0]["input_schema"]["properties"]["query"].clear()
    assert migrate.to_json(source).value == expected


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("<!--\n", "-->"), ("{% if x %}\n", "{% endif %}"), ("<example>\n", "</example>"), ("", "")],
)
def test_transcripts_with_one_system_text_are_read_as_without_a_cache(opening, closing):
    options = ReadOptions(cache=ReadCache())
    for question in ("Hello.", f"Hello. {closing}", format_definition("fetch"), "Goodbye."):
        text = f"{opening}{_SYSTEM}\n\nHuman: {question}\n\nAssistant: Yes."
        assert read_source(text, options) == read_source(text)
