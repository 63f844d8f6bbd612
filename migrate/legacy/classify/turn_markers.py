"""Split a text into sections at its turn markers, and report ambiguous markers."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from migrate.findings import Problem, quote
from migrate.findings.catalog import prompt_rules
from migrate.findings.positions import TextRange
from migrate.legacy.classify.enclosures import find_enclosures
from migrate.legacy.classify.evidence import drop_data_nodes
from migrate.legacy.classify.liveness import Section
from migrate.legacy.classify.segments import BLANK_LINE
from migrate.legacy.dialect import MARKER_WORD, MARKERS, OPTIONAL_ROLES
from migrate.legacy.parse.definitions.cache import DefinitionCache
from migrate.legacy.parse.nodes import Marker, Node
from migrate.legacy.parse.scanner import Scanner
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.values.signatures import Signatures, find_no_signature
from migrate.text.edits import NO_RANGES, RangeIndex, find_gaps
from migrate.text.patterns import compile_lazily

_NEAR_MARKER = compile_lazily(rf"(?im)^[ \t]*({MARKER_WORD}) ?[:：]")
_LABEL = compile_lazily(r"(?m)^[ \t]*([^\W\d]\w{0,20}):")


class MarkerRules(NamedTuple):
    """Markers are recognized at `margin`, unless it is `None`. `user_word` adds a user marker."""

    margin: str | None
    may_be_indented: bool = False
    user_word: str | None = None


class SplitText(NamedTuple):
    """The `sections` of a text, the first without a marker, and the quoted markers."""

    sections: list[Section]
    hidden_markers: list[Marker]


def split_at_markers(
    source: StoredSource,
    rules: MarkerRules,
    cache: DefinitionCache | None,
    signatures: Signatures = find_no_signature,
    start: int = 0,
    *,
    only_prompt: bool = False,
    has_tool_use: bool = False,
) -> SplitText:
    """Scan `source` from offset `start`, and split it at the markers that `rules` allow.

    With `only_prompt`, scanning stops at the first reply. `has_tool_use` is as in
    `drop_data_nodes`.
    """
    scanner = Scanner(
        source,
        signatures,
        rules.margin,
        indented_markers=rules.may_be_indented,
        user_word=rules.user_word,
        cache=cache,
    )
    nodes, end = scanner.scan(start, only_prompt=only_prompt), len(source.text)
    enclosed = NO_RANGES
    if Marker in map(type, nodes):
        is_partial_scan = only_prompt and isinstance(nodes[-1], Marker)
        blocks = [(node.start, node.end) for node in nodes if not isinstance(node, Marker)]
        enclosures = find_enclosures(
            source.text, find_gaps(blocks, start, nodes[-1].end if is_partial_scan else end)
        )
        enclosed = RangeIndex(
            element.range for element in enclosures.closed if element.hides_markers
        )
        if is_partial_scan and (
            enclosures.may_hide_more_markers or _has_enclosed_marker(nodes, enclosed)
        ):
            return split_at_markers(
                source, rules, cache, signatures, start, has_tool_use=has_tool_use
            )
    nodes = drop_data_nodes(source, nodes, has_tool_use=has_tool_use)
    return _build_sections(source, nodes, start, enclosed)


def _has_enclosed_marker(nodes: list[Node], enclosed: RangeIndex) -> bool:
    return any(isinstance(node, Marker) and enclosed.covers(node.start) for node in nodes)


def _build_sections(
    source: StoredSource, nodes: list[Node], start: int, enclosed: RangeIndex
) -> SplitText:
    sections, hidden = [], []
    role, section_nodes = "system", []
    for node in nodes:
        if not isinstance(node, Marker):
            section_nodes.append(node)
        elif (
            "fence" in node.quoted_by or "example" in node.quoted_by or enclosed.covers(node.start)
        ):
            hidden.append(node)
        else:
            sections.append(Section(source, role, start, node.start, section_nodes))
            role, start, section_nodes = node.role, node.end, []
    return SplitText(
        [*sections, Section(source, role, start, len(source.text), section_nodes)], hidden
    )


def infer_user_marker(sections: list[Section]) -> tuple[str, TextRange] | None:
    """Return the label of the user turns and its span, if `sections` have no user marker."""
    if not sections[1:] or any(section.role == "user" for section in sections):
        return None
    counts: Counter[str] = Counter()
    first_spans: dict[str, TextRange] = {}
    for section in sections[:-1]:
        labels = dict(_iter_labels(section))
        first_spans = labels | first_spans
        counts.update(labels.keys())
    repeated = [word for word, count in counts.most_common(1) if count > 1]
    known = [
        word for word in counts if word.title() in OPTIONAL_ROLES or _NEAR_MARKER.match(f"{word}:")
    ]
    word = next(iter([*known, *repeated, *_find_last_paragraph_label(sections[0])]), None)
    return (word, first_spans[word]) if word in first_spans and word else None


def _iter_labels(section: Section) -> Iterator[tuple[str, TextRange]]:
    blocks = [(node.start, node.end) for node in section.nodes]
    for gap in find_gaps(blocks, section.start, section.end):
        for label in _LABEL.finditer(section.source.text, *gap):
            yield label[1], section.source.make_span(label.start(1), label.end())


def _find_last_paragraph_label(section: Section) -> list[str]:
    start = section.nodes[-1].end if section.nodes else section.start
    paragraph = BLANK_LINE.split(section.source.text[start : section.end].strip())[-1]
    return _LABEL.findall(paragraph)[-1:]


def create_user_marker_problem(word: str, span: TextRange, *, is_transcript: bool) -> Problem:
    pair = f"{word}: and {MARKERS['assistant']}"
    cause = f"{pair} are taken as part of one prompt, not as turn markers"
    remedy = "If they start turns, pass --as transcript."
    if is_transcript:
        cause = f"{pair} are both taken as turn markers"
        remedy = "If they are examples in a prompt, pass --as prompt."
    return prompt_rules.DOUBTFUL_MARKER.create_problem(span, cause, remedy)


def check_fenced_markers(source: StoredSource, hidden_markers: list[Marker]) -> Iterator[Problem]:
    if marker := next((node for node in hidden_markers if "fence" in node.quoted_by), None):
        cause = "this marker is in a code fence, so it starts no turn"
        remedy = "If it should, close the fence that an earlier turn left open."
        yield prompt_rules.DOUBTFUL_MARKER.create_problem(
            source.make_span(marker.start, marker.end), cause, remedy
        )


def check_mistyped_markers(source: StoredSource) -> Iterator[Problem]:
    """Yield a warning if `source`, which has no marker, has lines that resemble markers."""
    lowered = source.text.lower()
    if not all(marker[:-1].lower() in lowered for marker in MARKERS.values()):
        return
    candidates = _NEAR_MARKER.finditer(source.text)
    mistyped = [
        match
        for match in candidates
        if match[0].removeprefix(source.margin) not in MARKERS.values()
    ]
    if len({marker[1].lower() for marker in mistyped}) > 1:
        cause = f"{quote(mistyped[0][0])} is not a turn marker, so the text is read as one prompt"
        remedy = (
            f"If it starts a turn, write {' or '.join(MARKERS.values())} at the start of the line."
        )
        yield prompt_rules.DOUBTFUL_MARKER.create_problem(
            source.make_span(*mistyped[0].span()), cause, remedy
        )
