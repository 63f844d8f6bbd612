"""Infer a program's value style from the examples and instructions in its request."""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from itertools import chain, groupby
from operator import itemgetter

from migrate.bridge.translate.style.call_style import CallStyle, PromptText, find_arguments
from migrate.bridge.translate.style.value_style import Form, ValueStyle
from migrate.legacy.dialect import ITEM, JSON_DEFINITION, JSON_START, PARAMETERS
from migrate.legacy.values.literals import read_json, read_literal
from migrate.legacy.values.shapes import Shape
from migrate.text.patterns import compile_lazily

_END_OF_SENTENCE = compile_lazily(r"[.!?]\s|\n\s*\n")
_ARRAYS = compile_lazily(r"(?i)\b(?:lists?|arrays?)\b")
_OBJECTS = compile_lazily(r"(?i)\b(?:objects?|dict(?:s|ionary|ionaries)?)\b")
_ARGUMENTS = compile_lazily(r"(?i)\b(?:param(?:eter)?|arg(?:ument)?)s?\b")
_OTHER_SUBJECT = compile_lazily(r"(?i)\b(?:answer|respon[ds]|repl[yi]|return|result|output)")
_END_USER = compile_lazily(r"(?i)\b(?:user|customer|human)s?\b")
_INSTRUCTION = compile_lazily(
    r"(?im)(?:^|[,:;])\W*(?:(?:always|please) )*(?:write|use|pass|format|encode|serialize|specify"
    r"|provide|put|wrap|enclose|repeat|give|send|include)\b|\b(?:must|should)\b"
)
_COUNTEREXAMPLE = compile_lazily(r"(?i)\b(?:wrong|incorrect|invalid|bad|mistake)")
_TRAILING_DELIMITERS = compile_lazily(r"(?:```\w*+\s*+|<examples?>\s*+)++\Z")
_NEGATION = compile_lazily(r"(?i)\b(?:not?|never|avoid|instead of|rather than)\b|n['’]t\b")
# JSON as a notation, unlike in "a list of JSON files".
_JSON = compile_lazily(
    r"(?i)\b(?:as|in|use|using|be)(?: an?)?(?: valid)? JSON\b(?! files?\b)"
    r"|\bJSON[ -](?:array|list|object|encoded|format(?:ted)?)\b"
)
_PYTHON = compile_lazily(
    r"(?i)\b(?:as|in|use|using)(?: an?)?(?: valid)? Python (?:literal|syntax|list|dict)"
)
_REPEATED_PLACEHOLDER = compile_lazily(
    r"(?i)\b(?:multiple|repeat\w*|separate|one)\b[^<>]{0,40}<\$\w+>"
)
_ITEM_TAG = compile_lazily(rf"<({ITEM.pattern})>")
_JSON_SCHEMA = compile_lazily((PARAMETERS | JSON_DEFINITION).open_pattern + JSON_START)
_PYTHON_BOOLEAN = compile_lazily(r">(?:True|False)</")
_CDATA = compile_lazily(r"(?s)\s*<!\[CDATA\[(.*)\]\]>\s*")
_CHILD = compile_lazily(r"(?s)<([\w.-]+)>(.*?)(?:</\1>|\Z)")

_JSON_STYLE = ValueStyle(Form.JSON, Form.JSON)
_PYTHON_STYLE = ValueStyle(Form.PYTHON, Form.PYTHON)
_ANY_LITERAL_STYLE = ValueStyle(Form.JSON)  # A literal such as `[1]` is both JSON and Python.


class ValueEvidence:
    """The value styles in `prompt` and `turn_calls`. `shapes` are keyed by legacy argument name."""

    def __init__(
        self,
        prompt: PromptText,
        call_style: CallStyle,
        shapes: Mapping[str, Shape],
        turn_calls: Iterable[str] = (),
    ) -> None:
        self._example_styles: dict[str, list[ValueStyle]] = {}
        self._plain_text_names: set[str] = set()
        for sample in prompt.samples:
            self._read_sample(sample, call_style, shapes, is_turn=False)
        for call in turn_calls:
            self._read_sample(call, call_style, shapes, is_turn=True)
        samples = "\n".join(prompt.samples)
        self._scalars = ValueStyle(
            has_python_booleans=bool(_PYTHON_BOOLEAN.search(samples)),
            has_cdata="<![CDATA[" in samples,
        )
        # An item tag such as <recipient> is specific to one argument.
        examples = chain.from_iterable(self._example_styles.values())
        self._prose_styles = list(_infer_prose_styles(prompt.prose))
        general = [style for style in examples if style.item_tag in ITEM] + self._prose_styles
        notation = (
            _JSON_STYLE if any(map(_JSON_SCHEMA.search, prompt.definitions)) else ValueStyle()
        )
        self.default_style = self._merge_styles(general, notation)

    def infer_style(self, name: str, shape: Shape) -> ValueStyle:
        """Return the style of the argument `name`, preferring its examples and description."""
        candidates = list(self._example_styles.get(name, ()))
        if shape.is_container and isinstance(shape.schema, dict):
            candidates += _infer_description_styles(str(shape.schema.get("description", "")))
        # An example such as <tags>a, b</tags> contradicts every form but a repeated tag.
        if name in self._plain_text_names and self.default_style.arrays is not Form.REPEATED:
            return self._scalars
        style = self._merge_styles(candidates + self._prose_styles, self.default_style)
        has_nested_definition = shape.declared or shape.item.declared
        if style.arrays in (Form.ITEMS, Form.REPEATED) and has_nested_definition:
            return style.fill_forms(ValueStyle(objects=Form.ELEMENTS))
        return style

    def _merge_styles(self, styles: list[ValueStyle], fallback: ValueStyle) -> ValueStyle:
        """Return the forms in `styles`, filled from `fallback`, or no form if they conflict."""
        if _PYTHON_STYLE in styles:
            styles = [style for style in styles if style != _ANY_LITERAL_STYLE]
        arrays = {(style.arrays, style.item_tag) for style in styles if style.arrays}
        if len(arrays) > 1 or len({style.objects for style in styles if style.objects}) > 1:
            return self._scalars
        return reduce(ValueStyle.fill_forms, [*styles, fallback], self._scalars)

    def _read_sample(
        self, sample: str, call_style: CallStyle, shapes: Mapping[str, Shape], *, is_turn: bool
    ) -> None:
        arguments = ((match["name"], match["text"]) for match in find_arguments(sample, call_style))
        for name, group in groupby(arguments, itemgetter(0)):
            shape = shapes.get(name)
            # The value of any other argument may be a string that only resembles a container.
            if shape is None:
                if is_turn:
                    continue
            elif not shape.is_container or "string" in shape.kinds:
                continue
            texts = [text for _, text in group]
            style = _read_example(texts, shape)
            if style.arrays or style.objects:
                self._example_styles.setdefault(name, []).append(style)
            elif shape and not is_turn and "," in texts[0]:
                self._plain_text_names.add(name)


def introduces_counterexample(prose: str) -> bool:
    """Return whether the last line of `prose` may introduce a call that the model must avoid."""
    line = _TRAILING_DELIMITERS.sub("", prose).rstrip().rpartition("\n")[2]
    return bool(_NEGATION.search(line) or _COUNTEREXAMPLE.search(line))


def _read_example(texts: list[str], shape: Shape | None) -> ValueStyle:
    """Return the style of `texts`, one argument's elements. `shape` is `None` if undefined."""
    text = texts[0].strip()
    if len(texts) > 1 and shape and "array" in shape.kinds:
        objects = Form.ELEMENTS if _CHILD.match(text) else _read_literal_style(text).objects
        return ValueStyle(Form.REPEATED, objects)
    if not _CHILD.match(text):
        return _read_literal_style(text)
    children = _CHILD.findall(text)
    tag, content = children[0]
    objects = Form.ELEMENTS if _CHILD.match(content.strip()) else None
    items = ValueStyle(Form.ITEMS, objects or _read_literal_style(content).objects, tag)
    if shape is None:
        return items if tag in ITEM else ValueStyle()
    if "array" not in shape.kinds:
        return ValueStyle(objects=Form.ELEMENTS)
    if tag in shape.item.declared or any(other != tag for other, _ in children):
        return ValueStyle(Form.REPEATED, Form.ELEMENTS)  # The children are one item's properties.
    return items


def _read_literal_style(text: str) -> ValueStyle:
    section = _CDATA.fullmatch(text)
    literal = (section[1] if section else text).strip()
    if literal.startswith(("[", "{")):
        for read, style in ((read_json, _JSON_STYLE), (read_literal, _PYTHON_STYLE)):
            try:
                value = read(literal)
            except ValueError:
                continue
            is_python = repr(value).replace(" ", "") == literal.replace(" ", "")
            return _ANY_LITERAL_STYLE if is_python and style is _JSON_STYLE else style
    return ValueStyle()


def _split_rules(text: str) -> Iterator[str]:
    """Yield the sentences of `text` that may prescribe a form for arguments."""
    for sentence in _END_OF_SENTENCE.split(text):
        if not _NEGATION.search(sentence) and not _OTHER_SUBJECT.search(sentence):
            yield sentence


def _infer_prose_styles(prose: str) -> Iterator[ValueStyle]:
    for sentence in _split_rules(prose):
        has_arrays, has_objects = _ARRAYS.search(sentence), _OBJECTS.search(sentence)
        is_instruction = _INSTRUCTION.search(sentence) and not _END_USER.search(sentence)
        if not is_instruction or not (has_arrays or has_objects):
            continue
        is_about_calls = _ARGUMENTS.search(sentence) or (has_arrays and has_objects)
        if _JSON.search(sentence):
            if is_about_calls:
                yield _JSON_STYLE
        elif _PYTHON.search(sentence):
            if is_about_calls or "literal" in sentence:
                yield _PYTHON_STYLE
        elif has_arrays and (item := _ITEM_TAG.search(sentence)):
            yield ValueStyle(Form.ITEMS, item_tag=item[1])
        elif has_arrays and _REPEATED_PLACEHOLDER.search(sentence):
            yield ValueStyle(Form.REPEATED)


def _infer_description_styles(description: str) -> Iterator[ValueStyle]:
    for sentence in _split_rules(description):
        if _JSON.search(sentence):
            yield _JSON_STYLE
        elif _PYTHON.search(sentence):
            yield _PYTHON_STYLE
