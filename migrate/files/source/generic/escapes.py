"""The escape sequences of string literals, for each language family."""

import re
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

_HEX_DIGIT = "[0-9a-fA-F]"


class UnreadableStringError(Exception):
    """A string literal can't be decoded. The message gives the reason."""


class NumericEscape(NamedTuple):
    """A numeric escape. `decode` converts its numbers, written in `base`, to text."""

    pattern: str
    base: int
    decode: Callable[[list[int]], str]


def _decode_code_points(numbers: list[int]) -> str:
    return "".join(map(chr, numbers))


def _decode_utf8(numbers: list[int]) -> str:
    return bytes(numbers).decode()


def _decode_utf16(numbers: list[int]) -> str:
    return _decode_code_points(numbers).encode("utf-16", "surrogatepass").decode("utf-16")


HEX = NumericEscape(rf"\\x{_HEX_DIGIT}{{2}}", 16, _decode_code_points)
HEX_BYTES = NumericEscape(rf"(?:\\x{_HEX_DIGIT}{{1,2}})+", 16, _decode_utf8)
HEX_UP_TO_FOUR = NumericEscape(rf"\\x{_HEX_DIGIT}{{1,4}}", 16, _decode_code_points)
OCTAL = NumericEscape(r"\\(?:[0-3][0-7]{2}|[0-7]{1,2})", 8, _decode_code_points)
OCTAL_BYTES = NumericEscape(r"(?:\\[0-7]{1,3})+", 8, _decode_utf8)
DECIMAL_BYTES = NumericEscape(r"(?:\\[0-9]{1,3})+", 10, _decode_utf8)
UTF16 = NumericEscape(rf"(?:\\u{_HEX_DIGIT}{{4}})+", 16, _decode_utf16)
UTF32 = NumericEscape(rf"\\U{_HEX_DIGIT}{{8}}", 16, _decode_code_points)
BRACED = NumericEscape(rf"\\u\{{{_HEX_DIGIT}{{1,8}}\}}", 16, _decode_code_points)
BRACED_HEX = NumericEscape(rf"\\x\{{{_HEX_DIGIT}{{1,8}}\}}", 16, _decode_code_points)

_CONTROL_CHARACTERS = {
    "n": "\n",
    "r": "\r",
    "t": "\t",
    "b": "\b",
    "f": "\f",
    "v": "\v",
    "a": "\a",
    "e": "\x1b",
    "0": "\0",
    "s": " ",
    "\n": "",
}


class EscapeRules(NamedTuple):
    """The escape rules of one kind of literal.

    After the `lead` character, `controls` are control characters (a line break is a line
    continuation) and `literals` stand for themselves. `fallback` applies to any other character.
    `unsupported` matches the language's escapes that are not implemented here. `pairs` are escapes
    without `lead`, such as a doubled quote.
    """

    controls: str = ""
    literals: str = ""
    numeric_escapes: tuple[NumericEscape, ...] = ()
    fallback: Literal["keep", "drop", "refuse"] = "refuse"
    unsupported: str = "(?!)"
    pairs: Mapping[str, str] = {}
    lead: str = "\\"
    skips_indentation: bool = False

    @property
    def pattern(self) -> str:
        """A regular expression that matches one escape."""
        parts = [
            *(numeric.pattern for numeric in self.numeric_escapes),
            *map(re.escape, self.pairs),
        ]
        if self.lead:
            line_break = r"\r?\n\s*" if self.skips_indentation else r"\r\n"
            parts.append(rf"{re.escape(self.lead)}(?:{line_break}|[\s\S])")
        return "|".join(parts) or "(?!)"

    def decode(self, escape: str) -> str:
        """Return the text that `escape` stands for, or raise `UnreadableStringError`."""
        if escape in self.pairs:
            return self.pairs[escape]
        for numeric in self.numeric_escapes:
            if re.fullmatch(numeric.pattern, escape):
                return _decode_numeric_escape(escape, numeric)
        character = "\n" if "\n" in escape else escape[-1]
        if character in self.controls:
            return _CONTROL_CHARACTERS[character]
        if character in self.literals:
            return character
        if self.fallback == "refuse" or re.match(self.unsupported, character):
            raise UnreadableStringError(f"its escape {escape.strip()} is not known")
        return escape if self.fallback == "keep" else character


def _decode_numeric_escape(escape: str, numeric: NumericEscape) -> str:
    try:
        return numeric.decode(
            [int(digits, numeric.base) for digits in re.findall(f"{_HEX_DIGIT}+", escape)]
        )
    except ValueError, OverflowError:
        raise UnreadableStringError(f"its escape {escape[:12]} is not a valid character") from None


def create_doubled_pairs(characters: str) -> dict[str, str]:
    return {character * 2: character for character in characters}


def create_minimal_rules(literals: str) -> EscapeRules:
    """Return rules in which a backslash escapes only itself and the characters in `literals`."""
    return EscapeRules(literals=f"\\{literals}", fallback="keep")


RAW = EscapeRules(lead="")
_QUOTES = "\\\"'"

C = EscapeRules("abefnrtv\n", f"{_QUOTES}?", (HEX_BYTES, OCTAL_BYTES, UTF16, UTF32))
C_SHARP = EscapeRules("0abefnrtv", _QUOTES, (HEX_UP_TO_FOUR, UTF16, UTF32))
DART = EscapeRules(
    "bfnrtv", numeric_escapes=(HEX, UTF16, BRACED), fallback="drop", unsupported="[xu]"
)
ELIXIR = DART._replace(controls="0abefnrstv\n", numeric_escapes=(HEX_BYTES, UTF16, BRACED))
GO = EscapeRules("abfnrtv", '\\"', (HEX_BYTES, OCTAL_BYTES, UTF16, UTF32))
JAVA = EscapeRules("bfnrst\n", f"{_QUOTES}$", (OCTAL, UTF16))
JAVASCRIPT = DART._replace(controls="0bfnrtv\n", unsupported="[xu1-9]")
JULIA = C._replace(literals=f"{_QUOTES}$", skips_indentation=True)
LUA = EscapeRules("abfnrtv", f"{_QUOTES}\n", (HEX_BYTES, DECIMAL_BYTES, BRACED))
PERL = EscapeRules("abefnrt", "", (BRACED_HEX, HEX, OCTAL), "drop", unsupported="[xocNluLUQEF]")
PHP = EscapeRules("efnrtv", '\\"$', (HEX_BYTES, OCTAL_BYTES, BRACED), "keep")
POWERSHELL = EscapeRules("0abefnrtv", fallback="drop", unsupported="u", lead="`")
PYTHON = EscapeRules("abfnrtv\n", _QUOTES, (HEX, OCTAL, UTF16, UTF32), "keep", unsupported="[xuUN]")
RUBY = EscapeRules("abefnrstv\n", "", (HEX_BYTES, OCTAL_BYTES, UTF16, BRACED), "drop", "[xucCM]")
RUST = EscapeRules("0nrt\n", _QUOTES, (HEX, BRACED), skips_indentation=True)
SHELL = EscapeRules("\n", '\\"$`', fallback="keep")
SWIFT = EscapeRules("0nrt\n", _QUOTES, (BRACED,))
TERRAFORM = EscapeRules("nrt", '\\"', (UTF16, UTF32), pairs={"$${": "${", "%%{": "%{"})
TOML = EscapeRules("befnrt\n", '\\"', (HEX, UTF16, UTF32), skips_indentation=True)
