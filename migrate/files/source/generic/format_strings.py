"""Decodes the escapes of format strings, such as `%%` and `{{`."""

import re

from migrate.files.source.generic.escapes import C, EscapeRules, create_doubled_pairs
from migrate.files.source.generic.languages import Language
from migrate.files.source.string_values import MappedString, apply_splices
from migrate.text.patterns import compile_lazily

# The name of the matching group selects the escape style. The default is the language's.
_FORMAT_FUNCTION = compile_lazily(
    r"""(?x) \b(?: (?P<braces> (?:format|formatdoc|print|println)!\s*[({] | write(?:ln)?!\([^,()]+,
                   | (?:[sS]tring\.|Append)Format\( )
        | [sS]?[pP]rintf\( | [fF]printf\([^,()]+, | String\.format\(
        | (?P<shell>printf)(?=[ ]) | (?P<echo>echo[ ]-n?en?) ) \s* \Z"""
)
_FORMAT_METHOD = compile_lazily(r"\s*\.format(?:ted)?\(")
_ESCAPES_BY_STYLE = {
    "c": EscapeRules(lead="", pairs=create_doubled_pairs("%")),
    "braces": EscapeRules(lead="", pairs=create_doubled_pairs("{}")),
    "java": EscapeRules(lead="", pairs={"%%": "%", "%n": "\n"}),
    "shell": C._replace(fallback="keep", pairs=create_doubled_pairs("%")),
    "echo": C._replace(fallback="keep", literals="\\"),
}


def decode_format_string(
    string: MappedString, code_before: str, code_after: str, language: Language
) -> MappedString:
    """Decode the format escapes of `string` if `code_before` or `code_after` is a format call."""
    call = _FORMAT_FUNCTION.search(code_before) or _FORMAT_METHOD.match(code_after)
    if call is None:
        return string
    escapes = _ESCAPES_BY_STYLE[call.lastgroup or language.format_style]
    matches = re.finditer(escapes.pattern, string.text)
    return apply_splices(string, ((*match.span(), escapes.decode(match[0])) for match in matches))
