"""Detection of the line endings in a text."""


def find_line_break_start(text: str, line_start: int) -> int:
    """Return the offset of the line break before `line_start`, since line endings may be mixed."""
    return line_start - (2 if text.endswith("\r\n", 0, line_start) else 1)


def detect_line_ending(text: str) -> str:
    """Return the line ending that `text` uses."""
    index = text.find("\n")
    if index < 0:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if text[index - 1 : index] == "\r" else "\n"
