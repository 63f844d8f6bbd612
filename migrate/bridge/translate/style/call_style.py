"""Detect a program's call syntax from the skeleton and the examples in its prompt."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from migrate.legacy import dialect
from migrate.legacy.dialect import ARGUMENT, ARGUMENTS, CALL, CALL_ID, CALLS, EARLIER_CALL
from migrate.legacy.parse.markup import TAG
from migrate.text.patterns import compile_lazily

# How an argument `a` with the value 1 is written.
type ArgumentForm = Literal[
    "element",  # <a>1</a>
    "attribute",  # <parameter name="a">1</parameter>
    "pair",  # <parameter><name>a</name><value>1</value></parameter>
    "typed",  # <a><type>integer</type><value>1</value></a>
    "json",  # {"a": 1}, for all of the arguments
    "expression",  # tool(a=1), for the whole call
]

_NAME_ATTRIBUTE = compile_lazily(r"""\bname\s*=\s*(["'])""")
_JSON_OBJECT = compile_lazily(r'\s*(?:\{\s*"|\$\w*JSON)')
_EXPRESSION = compile_lazily(r"\s*[^\s<>()]+\(")


class PromptText(NamedTuple):
    """A prompt's text, by kind. `samples` are its skeletons, and then its examples."""

    samples: Sequence[str]
    definitions: Sequence[str]
    prose: str

    @property
    def has_sample_call(self) -> bool:
        return any(map(_detect_sample_style, self.samples))


class CallStyle(NamedTuple):
    """The tags of a call, with any prefix. A tag is empty if unused, or `name` if an attribute."""

    wrapper: str = CALLS.name
    call: str = CALL.name
    name: str = dialect.TOOL_NAME.name
    call_id: str = ""
    arguments: str = ARGUMENTS.name
    argument: str = ARGUMENT.name
    form: ArgumentForm = "element"
    quote: str = '"'


class _Tag(NamedTuple):
    """An opening tag. `kind` is its name in lower case and with no prefix."""

    spelling: str
    kind: str
    name_quote: str
    end: int


def detect_call_style(prompt: PromptText, stops: Sequence[str]) -> CallStyle:
    """Return the style of the first sample in `prompt`, or of the tags that it or `stops` name."""
    mentions = "\n".join([*stops, prompt.prose])
    detected = list(filter(None, map(_detect_sample_style, prompt.samples)))
    # An example without arguments is no evidence of their form.
    detected.sort(key=lambda candidate: not candidate[1])
    style = detected[0][0] if detected else _infer_style_from_mentions(mentions, prompt.definitions)
    if not style.wrapper and style.call in CALL and CALLS.close in mentions:
        return style._replace(wrapper=CALLS.name)
    return style


def find_arguments(call: str, style: CallStyle) -> Iterator[re.Match[str]]:
    """Match each argument of `call`, with its `name` and its unparsed `text` as groups."""
    structure = dialect.build_alternation(
        filter(None, (style.wrapper, style.call, style.arguments))
    )
    named_tag = rf"<(?!{structure}>)(?P<name>[^\s<>/]+)>"
    match style.form:
        case "attribute":
            tag = re.escape(style.argument)
            opening, closing = rf"""<{tag}\s+name=["'](?P<name>[^"'<>]+)["']>""", f"</{tag}>"
        case "pair":
            opening, closing = r"<name>(?P<name>[^<]+)</name>\s*<value>", "</value>"
        case "typed":
            opening, closing = rf"{named_tag}\s*<type>[^<]*</type>\s*<value>", "</value>"
        case _:
            opening, closing = named_tag, "</(?P=name)>"
    return re.finditer(rf"(?s){opening}(?P<text>.*?)(?:{closing}|\Z)", call)


def _infer_style_from_mentions(mentions: str, definitions: Sequence[str]) -> CallStyle:
    if CALLS.name in mentions or f"{EARLIER_CALL.name}>" not in mentions:
        return CallStyle()
    if any(dialect.EARLIER_NAME.open in definition for definition in definitions):
        return CallStyle(wrapper="", call=EARLIER_CALL.name, form="expression")
    return CallStyle(wrapper=EARLIER_CALL.name)


def _list_opening_tags(sample: str) -> list[_Tag]:
    tags = []
    for tag in TAG.finditer(sample):
        if not tag["closes"]:
            name_match = _NAME_ATTRIBUTE.search(tag["attributes"] or "")
            spelling = sample[tag.start() + 1 : tag.end("name")]
            tags.append(
                _Tag(spelling, tag["name"].lower(), name_match[1] if name_match else "", tag.end())
            )
    return tags


def _detect_sample_style(sample: str) -> tuple[CallStyle, bool] | None:
    """Return the style of `sample` and whether it has an argument, or `None` if it is no call."""
    tags = _list_opening_tags(sample)
    outer: list[_Tag] = []
    while tags and tags[0].kind in CALLS | CALL and len(outer) < 2:
        outer.append(tags.pop(0))
        if outer[-1].name_quote or outer[-1].kind in CALL:
            break
    if not outer:
        return None
    *wrapper, call = outer
    style = CallStyle(wrapper[0].spelling if wrapper else "", call.spelling)
    if _EXPRESSION.match(sample, call.end):
        return style._replace(form="expression"), True
    call_id = next((tag.spelling for tag in tags if tag.kind in CALL_ID), "")
    tags = [tag for tag in tags if tag.kind not in CALL_ID]
    if call.name_quote:
        prefix = call.spelling.removesuffix(call.kind)
        style = style._replace(name="", quote=call.name_quote, arguments="", form="attribute")
        style = style._replace(argument=prefix + ARGUMENT.name)
    elif tags and tags[0].kind in dialect.ANY_NAME:
        style = style._replace(name=tags.pop(0).spelling)
    else:
        return None
    return _detect_argument_form(style._replace(call_id=call_id), sample, tags)


def _detect_argument_form(
    style: CallStyle, sample: str, tags: list[_Tag]
) -> tuple[CallStyle, bool]:
    if tags and (tags[0].kind in ARGUMENTS or _wraps_placeholders(sample, tags[0])):
        arguments, *tags = tags
        style = style._replace(arguments=arguments.spelling)
        if _JSON_OBJECT.match(sample, arguments.end):
            return style._replace(form="json"), True
    elif tags:
        style = style._replace(arguments="")
    if not tags or tags[0].kind in CALLS | CALL:
        return style, False
    first, children = tags[0], [tag.kind for tag in tags[1:3]]
    if first.name_quote:
        style = style._replace(form="attribute", argument=first.spelling)
        return style._replace(quote=first.name_quote), True
    if first.kind in ARGUMENT and children == [dialect.NAME.name, dialect.VALUE.name]:
        return style._replace(form="pair", argument=first.spelling), True
    is_typed = children == [dialect.TYPE.name, dialect.VALUE.name]
    return style._replace(form="typed" if is_typed else "element"), True


def _wraps_placeholders(sample: str, tag: _Tag) -> bool:
    """Return whether `tag` wraps a skeleton's `<$PARAMETER_NAME>`, as `<args>` may."""
    return not tag.spelling.startswith("$") and sample[tag.end :].lstrip().startswith("<$")
