"""Distinguishes a prompt that is structured as XML from XML that contains unescaped prompts."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from migrate.files.credentials import find_credentials
from migrate.findings.positions import TextRange
from migrate.legacy.read.result import LegacyOccurrence
from migrate.templates import PLACEHOLDER
from migrate.text.edits import RangeIndex
from migrate.text.patterns import compile_lazily

_TOKEN = compile_lazily(
    r"(?s)<!--.*?(?:-->|\Z)|<(?:\?|!DOCTYPE)[^<>]*>"
    r"|<(?P<slash>/?)(?P<name>\w[\w:.-]*+)(?P<attributes>[^<>]*+)>|(?P<text><?[^<]++)"
)
_ATTRIBUTE = compile_lazily(r"""(?<!\S)(?!xml)([\w:.-]++)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_PROMPT_ROOT = compile_lazily(
    r"(?i)(?:system[_-]?)?(?:prompt|instructions?)|system|tools|functions"
)
_PROMPT_ELEMENT = compile_lazily(r"(?i)(?:system[_-]?)?prompt")
_WRAPPER_ELEMENT = compile_lazily(r"(?i)(?:\w+_)?(?:tool|function)s?")
_PROSE = compile_lazily(r"(?:\b[^\W\d_]++[,']?\s++){2}[^\W\d_]++(?![=\d])|[^\x00-\u2e7f]{4}")


class _Tree(NamedTuple):
    """The `root`'s name, the names and texts of the `values`, and the definitions' `parents`."""

    root: str
    values: list[tuple[str, str]]
    parents: set[int]


def is_xml_settings(text: str, uses: Iterable[LegacyOccurrence]) -> bool:
    """Return whether `text` is one XML element with values that are not part of its prompt.

    It has a credential, a nested prompt element or, unless the root is named as a prompt, any
    value outside the legacy `uses` that is not prose.
    """
    if (tree := _parse_tree(text, uses)) is None:
        return False
    if any(
        find_credentials({name: value}) or _PROMPT_ELEMENT.fullmatch(name)
        for name, value in tree.values
    ):
        return True
    return not _PROMPT_ROOT.fullmatch(tree.root) and not all(
        _PROSE.search(value) or PLACEHOLDER.fullmatch(value) for _, value in tree.values
    )


def has_sibling_prompts(text: str, uses: Iterable[LegacyOccurrence]) -> bool:
    """Return whether `text` is one XML element with definitions in several of its descendants."""
    tree = _parse_tree(text, uses)
    return tree is not None and len(tree.parents) > 1 and not _PROMPT_ROOT.fullmatch(tree.root)


def _parse_tree(text: str, uses: Iterable[LegacyOccurrence]) -> _Tree | None:
    """Parse `text` outside `uses`. Return `None` unless it is one element with no direct text."""
    spans = [(use.kind, use.span) for use in uses if isinstance(use.span, TextRange)]
    legacy = RangeIndex((span.start, span.end) for _, span in spans)
    definitions = RangeIndex((span.start, span.end) for kind, span in spans if kind == "definition")
    tree: _Tree | None = None
    stack: list[tuple[str, int]] = []  # Each open element's name, and its parent for definitions.
    open_counts: Counter[str] = Counter()
    for token in _TOKEN.finditer(text):
        name, content, start = token["name"], (token["text"] or "").strip(), token.start()
        if tree and stack and definitions.covers(start):
            tree.parents.add(stack[-1][1])
        if legacy.covers(start) or not (name or content):
            continue
        if (content and len(stack) < 2) or (tree and not stack):
            return None
        tree = tree or _Tree(name, [], set())
        if content:
            tree.values.append((stack[-1][0], content))
        elif token["slash"]:
            while open_counts[name]:  # Prose in a value may have tags that are never closed.
                open_counts[closed_name := stack.pop()[0]] -= 1
                if closed_name == name:
                    break
        else:
            tree.values.extend(_iter_attributes(token["attributes"]))
            if not token["attributes"].endswith("/"):
                is_wrapper = stack and _WRAPPER_ELEMENT.fullmatch(name)
                stack.append((name, stack[-1][1] if is_wrapper else start))
                open_counts[name] += 1
    return tree


def _iter_attributes(text: str) -> Iterator[tuple[str, str]]:
    return ((match[1], match[2] or match[3] or "") for match in _ATTRIBUTE.finditer(text))
