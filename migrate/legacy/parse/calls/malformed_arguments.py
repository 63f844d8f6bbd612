"""Reject argument elements that are closed but malformed, and would yield a wrong value."""

from migrate.findings import quote
from migrate.findings.catalog import syntax_rules
from migrate.legacy.dialect import ARGUMENT, ARGUMENTS, NAMESPACE
from migrate.legacy.parse.elements.content import parse_attributes
from migrate.legacy.parse.markup import TAG, Element, Markup, ParseError
from migrate.legacy.values.signatures import UNDEFINED, Signature
from migrate.text.patterns import compile_lazily

_TAG_OR_END = compile_lazily(rf"\s*(?:\Z|{TAG.pattern})")
_ARGUMENT_TAG = compile_lazily(rf"<(/?){NAMESPACE}{ARGUMENT.pattern}\b[^<>]*>")
_MALFORMED_OPENING = compile_lazily(r"""\s*<?[^<>]{0,40}\bname=["']([^"'<>]+)["']>""")


def validate_argument(markup: Markup, element: Element, name: str, signature: Signature) -> None:
    """Raise `ParseError` if the `element` of the argument `name` is malformed."""
    if name not in signature.names and signature is not UNDEFINED:
        _reject_wrong_tag(markup, element, name, signature)
    if name != element.tag and "</" in element.raw:
        _reject_named_closer(markup, element, name, signature)
        _reject_absorbed_argument(markup, element, signature)


def _reject_wrong_tag(markup: Markup, element: Element, name: str, signature: Signature) -> None:
    name_attribute = parse_attributes(element.attributes).get("name")
    if name_attribute in signature.names and name == element.tag:
        error = markup.create_typo_error(element.tag, ARGUMENT.name, element.start)
        raise ParseError(error.problem, element.end, is_unterminated=False)
    if name in ARGUMENT and not name_attribute:
        cause, remedy = "this argument has no name", 'Add a name="…" attribute.'
        raise markup.create_error(syntax_rules.MISSING_NAME, element, cause, remedy)
    if name in ARGUMENTS and markup.text.startswith(f"<{name}>", element.parent):
        cause = f"<{name}> is written twice"
        raise markup.create_error(syntax_rules.MALFORMED_BLOCK, element, cause, "Remove one.")


def _reject_named_closer(markup: Markup, element: Element, name: str, signature: Signature) -> None:
    """Reject `<parameter name="a">` closed by `</a>`, which would absorb the next argument."""
    closing = f"</{name}>"
    before, separator, _ = element.raw.partition(closing)
    if not separator or f"<{name}>" in before or f"<{name} " in before:
        return
    next_tag = _TAG_OR_END.match(element.raw, len(before) + len(closing))
    if next_tag is None or next_tag["closes"]:
        return
    if next_tag["name"] in (None, *ARGUMENT, *signature.names):
        cause = f"the argument {quote(name)} is closed by {closing[:60]}"
        remedy = f"Close it with </{element.tag}>."
        raise markup.create_error(syntax_rules.MALFORMED_BLOCK, element, cause, remedy)


def _reject_absorbed_argument(markup: Markup, element: Element, signature: Signature) -> None:
    first_tag = _ARGUMENT_TAG.search(element.raw)
    if first_tag is None or not first_tag[1]:
        return
    malformed = _MALFORMED_OPENING.match(element.raw, first_tag.end())
    if malformed and malformed[1] in signature.names and "<![CDATA[" not in element.raw:
        cause = f"the opening tag of the argument {quote(malformed[1])} is garbled"
        remedy = f'Write it as <{ARGUMENT.name} name="{malformed[1][:60]}">.'
        raise markup.create_error(syntax_rules.MALFORMED_BLOCK, element, cause, remedy)
