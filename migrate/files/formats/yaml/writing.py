"""Formats new values as YAML that has the same meaning in versions 1.1 and 1.2."""

import io
import json
import math
import re
from functools import partial
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from migrate.files.formats.yaml.blocks import INVALID_BLOCK_CHARACTER
from migrate.files.formats.yaml.parsing import CORE_TAG
from migrate.files.scalar_formats import ScalarFormats, dump_with_scalar_texts
from migrate.model import Json
from migrate.text.patterns import compile_lazily

# In YAML 1.1, `on` is a boolean and `12:30` is a number.
_NEEDS_QUOTES = compile_lazily(r"(?i)(?:y|n|yes|no|on|off|true|false|null)\Z|[\W\d]|\Z")
_NEEDS_ESCAPE = compile_lazily("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def format_block_style(value: Json, scalar_formats: ScalarFormats, indent: int = 2) -> list[str]:
    """Return the lines of `value` in block style, with mappings indented by `indent`."""
    formatted = dump_with_scalar_texts(
        value, partial(_dump_block, indent=indent), partial(_get_scalar_text, scalar_formats)
    )
    return formatted.split("\n")


def format_flow_style(value: Json, scalar_formats: ScalarFormats) -> str:
    return dump_with_scalar_texts(value, _dump_flow, partial(_get_scalar_text, scalar_formats))


def _get_scalar_text(scalar_formats: ScalarFormats, value: Json) -> str | None:
    text = scalar_formats.get_text(value)
    if text is None and isinstance(value, float) and math.isfinite(value):
        # YAML 1.1 parses `1e-07` as a string.
        return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")
    return text


def _dump_flow(value: Json) -> str:
    formatted = json.dumps(value, ensure_ascii=False)
    return _NEEDS_ESCAPE.sub(lambda character: f"\\u{ord(character[0]):04x}", formatted)


def _dump_block(value: Json, indent: int) -> str:
    yaml, output = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, 2**30
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(mapping=indent, sequence=4, offset=2)
    yaml.dump(value, output)
    formatted = output.getvalue().removesuffix("\n...\n").rstrip("\n")
    if isinstance(value, str):  # Some parsers reject an unindented block scalar.
        return re.sub("\n(?=.)", "\n  ", formatted)
    return re.sub("(?m)^  ", "", formatted) if isinstance(value, list) else formatted


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        if _NEEDS_ESCAPE.search(text):
            style = '"'
        elif "\n" in text:
            is_printable = not INVALID_BLOCK_CHARACTER.search(text)
            is_valid_block = is_printable and not text[0].isspace() and not text.endswith("\n\n")
            style = "|" if is_valid_block else '"'
        else:
            style = '"' if _NEEDS_QUOTES.match(text) else ""
        return self.represent_scalar(f"{CORE_TAG}str", text, style or None)


_Representer.add_representer(str, _Representer.represent_text)
