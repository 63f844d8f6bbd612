"""Recognize the keys and elements that disable a tool, such as `enabled: false`."""

from collections.abc import Iterator

from migrate.legacy.classify.enclosures import find_enclosures
from migrate.model import Json
from migrate.text.edits import Range, RangeIndex
from migrate.text.patterns import compile_lazily

_DISABLED_STATES = "disabled|inactive|archived|deleted|retired|deprecated"
_TRUE_VALUES = frozenset({"true", "yes", "on", "1", "y"})
_FALSE_VALUES = frozenset({"false", "no", "off", "0", "n", *_DISABLED_STATES.split("|")})
_NEGATIVE_FLAGS = "disable|disabled|inactive|archived|deleted"
_POSITIVE_FLAGS = "enable|enabled|active|status|state"
_FLAG_SUFFIX = f"(?:(?P<negative>{_NEGATIVE_FLAGS})|{_POSITIVE_FLAGS})"
_FLAG_TAG_ENDS = [f"{name}>" for name in f"{_NEGATIVE_FLAGS}|{_POSITIVE_FLAGS}".split("|")]
_CLOSING_TAG = compile_lazily(r"</[\w-]++>")
_FLAG_KEY = compile_lazily(rf"(?P<subject>\w*?)(?:is)?{_FLAG_SUFFIX}")  # As in `refund_enabled`.
_SELF_SUBJECTS = ("", "tool", "tools", "prompt")
# Some formats keep a value's quotes, and a comment after it.
_FLAG_VALUE = compile_lazily(r"""\s*["']?(\w{1,10})["']?\s*(?:[#;]|\Z)""")
_FLAG_ELEMENT = compile_lazily(
    rf"(?i)<([\w-]{{0,10}}?{_FLAG_SUFFIX})>(?P<value>[^<]{{1,100}})</\1>"
)
_DISABLED_SECTION = compile_lazily(
    rf"(?:{_DISABLED_STATES})(?:tools?|prompts?|agents?|functions?)?"
)
_SEPARATORS = compile_lazily(r"[\W_]+")


def normalize_key(key: str | int) -> str:
    return _SEPARATORS.sub("", str(key)).lower()


def is_disabled_section(key: str | int) -> bool:
    """Return whether `key`, such as `disabled_tools`, names a container of disabled items."""
    return bool(_DISABLED_SECTION.fullmatch(normalize_key(key)))


def is_disabling_flag(key: str, value: Json, sibling_name: str = "") -> bool:
    """Return whether `key` with `value` disables its mapping, or the key `sibling_name` in it."""
    match = _FLAG_VALUE.match(str(value)) if isinstance(value, (str, int)) else None
    text = match[1].lower() if match else ""
    if text not in _TRUE_VALUES and text not in _FALSE_VALUES:
        return False
    flag = _FLAG_KEY.fullmatch(normalize_key(key))
    if not flag or not (flag["subject"] in _SELF_SUBJECTS or flag["subject"] in sibling_name):
        return False
    if flag[0].endswith(("status", "state")) and len(text) == 1:  # An exit status or a state code.
        return False
    return (text in _TRUE_VALUES) == bool(flag["negative"])


def iter_disabled_elements(text: str, search_range: Range, comments: RangeIndex) -> Iterator[Range]:
    """Yield each element in `search_range` with a disabling child that is not in `comments`."""
    closing_tags = "".join(set(_CLOSING_TAG.findall(text, *search_range))).lower()
    if not any(map(closing_tags.__contains__, _FLAG_TAG_ENDS)):  # Faster than `_FLAG_ELEMENT`.
        return
    flag_ends = {
        match.end()
        for match in _FLAG_ELEMENT.finditer(text, *search_range)
        if is_disabling_flag(match[1], match["value"]) and not comments.covers(match.start())
    }
    elements = find_enclosures(text, [search_range]).closed if flag_ends else []
    ancestors: list[Range] = []
    for start, end in sorted(element.range for element in elements):
        while ancestors and ancestors[-1][1] <= start:
            ancestors.pop()
        if ancestors and end in flag_ends:
            yield ancestors[-1]
        ancestors.append((start, end))
