"""Escape untrusted text, so that it can't control a terminal or a CI log."""

import re

_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_BRACKETED_COMMAND = r"#(?=#(?:vso)?\[)"
_UNSAFE_IN_JSON = f"{_CONTROL}|{_BRACKETED_COMMAND}"


def escape_for_terminal(text: str) -> str:
    """Return `text` with its control characters and CI commands escaped."""
    if not text.replace("\n", "").isprintable():
        text = re.sub(_CONTROL, lambda match: ascii(match[0])[1:-1], text)
    if "::" in text or "##" in text:
        text = re.sub(rf"(?m)^(\s*):(?=:)|{_BRACKETED_COMMAND}", r"\g<0>\\", text)
    return text


def escape_json_text(json_text: str) -> str:
    """Return JSON of the same value as `json_text`, with no control character or CI command."""
    return re.sub(_UNSAFE_IN_JSON, lambda match: f"\\u{ord(match[0]):04x}", json_text)


def escape_line(text: str) -> str:
    """Return `text` escaped for a terminal, with its line breaks escaped too."""
    return escape_for_terminal(text.replace("\n", "\\n"))
