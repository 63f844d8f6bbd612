"""Serialize native calls as XML for one program's parser, which supports no escapes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.style import value_writer
from migrate.bridge.translate.style.call_style import CallStyle
from migrate.bridge.translate.style.libraries import Library
from migrate.bridge.translate.style.program_tools import Parameter, ProgramTool
from migrate.bridge.translate.style.tags import compile_tag_starts
from migrate.bridge.translate.style.value_style import FORM_CHOICES, Form, ValueStyle
from migrate.bridge.translate.style.value_writer import encode_json, write_element
from migrate.findings import Problem, quote
from migrate.findings.catalog import bridge_rules, value_rules
from migrate.findings.positions import ROOT_PATH
from migrate.json_values.values import JSON_TYPE_NAMES
from migrate.legacy import dialect
from migrate.legacy.parse.markup import TAG
from migrate.legacy.values.shapes import Shape
from migrate.model import Json, JsonObject
lazy from migrate.native.wire import ContentBlock


class _Argument(NamedTuple):
    name: str
    parameter: Parameter
    value: Json


class _AmbiguousParserError(Exception):
    """`library` and the program's own parser would read a value differently."""

    def __init__(self, library: Library) -> None:
        self.library = library

    def create_problem(self, subject: str) -> Problem:
        name, option = self.library.name, self.library.option or self.library.style.arrays
        cause = (
            f"{subject} must be written differently for {name} than for another parser, "
            "and the request doesn't show which the program uses"
        )
        remedy = (
            f'If it uses {name}, pass --values {option} or, in migrate.bridged, values="{option}". '
            "Otherwise pass --values plain, or add --values cdata for a strict XML parser."
        )
        return value_rules.UNKNOWN_VALUE_FORM.create_problem(ROOT_PATH, cause, remedy)


class CallWriter:
    """A serializer of native calls in one program's `style`.

    `tools` are keyed by native name. `values` is the style of an undeclared argument. `inner_tags`
    matches the start of any tag that a call may contain.
    """

    def __init__(
        self,
        style: CallStyle,
        values: ValueStyle,
        tools: Mapping[str, ProgramTool],
        library: Library | None = None,
    ) -> None:
        self.style, self.values, self.tools, self.library = style, values, tools, library
        used = [style.call, style.name, style.call_id, style.arguments]
        if style.form in ("attribute", "pair"):
            used.append(style.argument)
        if style.form in ("pair", "typed"):
            used += dialect.NAME.name, dialect.VALUE.name
        self._reserved = value_writer.FORMAT_TAGS | {
            tag.rpartition(":")[2].lower() for tag in used if tag
        }
        self._structure = used
        self.inner_tags = compile_tag_starts(self._list_inner_tags(tools.values()))

    def escape_prose(self, prose: str, calls: Iterable[ContentBlock]) -> str:
        """Escape the tags in `prose` that a parser would take for parts of `calls`."""
        tools = (self.tools[call["name"]] for call in calls if call["name"] in self.tools)
        return compile_tag_starts(self._list_inner_tags(tools)).sub("&lt;", prose)

    def _list_inner_tags(self, tools: Iterable[ProgramTool]) -> list[str]:
        if self.style.form == "expression":
            return []
        has_tags = self.style.form in ("element", "typed")
        arguments = (name for tool in tools for name in tool.arguments.values() if has_tags)
        return [*self._structure, *arguments]

    def write(self, calls: Iterable[ContentBlock], stops: Sequence[str], prefill: str = "") -> str:
        """Serialize `calls`, arguments in `prefill` first. Raise `BridgeError` if ambiguous."""
        lines = [line for call in calls for line in self._write_call(call, stops, prefill)]
        return "\n".join(_wrap_lines(self.style.wrapper, lines))

    def _write_call(self, call: ContentBlock, stops: Sequence[str], prefill: str) -> list[str]:
        style = self.style
        tool = self.tools.get(call["name"]) or ProgramTool(_validate_name(call["name"]), {})
        arguments = list(self._select_arguments(tool, call["input"]))
        for argument in arguments:
            self._check_argument(tool, argument, arguments, stops)
        if prefill:
            arguments.sort(key=lambda argument: _find_index(prefill, argument.name))
        if style.form == "expression":
            keywords = ", ".join(f"{item.name}={_format_literal(item.value)}" for item in arguments)
            return [write_element(style.call, f"{tool.name}({keywords})")]
        lines = [write_element(style.name, tool.name)] if style.name else []
        if style.call_id:
            lines.append(write_element(style.call_id, _validate_name(call["id"])))
        lines += _wrap_lines(style.arguments, self._write_arguments(tool, arguments))
        return _wrap_lines(style.call, lines, "" if style.name else self._format_name(tool.name))

    def _select_arguments(self, tool: ProgramTool, values: JsonObject) -> Iterator[_Argument]:
        for name, value in values.items():
            declared = tool.parameters.get(name)
            parameter = declared or Parameter(_validate_name(name), style=self.values)
            if _is_omitted(parameter, value):
                continue
            is_integer = parameter.shape.kinds & {"integer", "number"} == {"integer"}
            if is_integer and isinstance(value, float) and value.is_integer():
                value = int(value)
            yield _Argument(parameter.name, parameter, value)

    def _write_arguments(self, tool: ProgramTool, arguments: list[_Argument]) -> list[str]:
        if self.style.form == "json":
            return [encode_json({argument.name: argument.value for argument in arguments})]
        lines = []
        for argument in arguments:
            subject = _describe_argument(tool, argument)
            try:
                contents = self._write_contents(argument)
            except value_writer.UnknownFormError as error:
                cause = f"{subject} holds {error}, and the request doesn't show its expected form"
                problem = value_rules.UNKNOWN_VALUE_FORM.create_problem(
                    ROOT_PATH, cause, FORM_CHOICES
                )
                raise BridgeError(problem) from None
            except _AmbiguousParserError as error:
                raise BridgeError(error.create_problem(subject)) from None
            except value_writer.UnwritableValueError as error:
                parser = (
                    self.library.name
                    if self.library and not self.library.option
                    else "the program's form of values"
                )
                _raise_error(f"{subject} holds {error}, which {parser} can't represent")
            for content in contents:
                lines += self._write_argument(argument, content)
        return lines

    def _write_contents(self, argument: _Argument) -> list[str]:
        shape, style, value = argument.parameter.shape, argument.parameter.style, argument.value
        library = self.library
        if library is None:
            return self._write_value(value, shape, style)
        library_style = library.style._replace(
            has_python_booleans=style.has_python_booleans,
            has_cdata=library.style.has_cdata or style.has_cdata,
        )
        has_other_form = (style.arrays, style.objects) != (
            library.style.arrays,
            library.style.objects,
        )
        if not library.option and not (has_other_form and isinstance(value, list | dict)):
            return self._write_value(library.encode(value, shape), shape, library_style)
        # The parser is the library's, or the one that the prompt describes. Both must agree.
        contents = self._write_value(value, shape, style)
        with suppress(value_writer.UnwritableValueError):
            if contents == self._write_value(library.encode(value, shape), shape, library_style):
                return contents
        raise _AmbiguousParserError(library)

    def _write_value(self, value: Json, shape: Shape, style: ValueStyle) -> list[str]:
        if value is None and self.style.form == "attribute":
            return ["null"]
        if isinstance(value, str) and "string" not in shape.kinds and not style.covers_shape(shape):
            # A later request would show this text as if it were an example of the form.
            raise value_writer.UnknownFormError("text in place of an array or an object")
        if isinstance(value, list) and style.arrays is Form.REPEATED and "array" not in shape.kinds:
            # In a later request, the repeated tag would be read as conflicting values.
            raise value_writer.UnwritableValueError("an array that its definition doesn't declare")
        return value_writer.write_contents(value, style)

    def _write_argument(self, argument: _Argument, content: str) -> list[str]:
        style, name = self.style, argument.name
        value_line = write_element(dialect.VALUE.name, content)
        match style.form:
            case "attribute":
                return [write_element(style.argument, content, self._format_name(name))]
            case "pair":
                return _wrap_lines(
                    style.argument, [write_element(dialect.NAME.name, name), value_line]
                )
            case "typed":
                kind = JSON_TYPE_NAMES[type(argument.value)]
                return _wrap_lines(name, [write_element(dialect.TYPE.name, kind), value_line])
        return [write_element(name, content)]

    def _format_name(self, name: str) -> str:
        return f" name={self.style.quote}{name}{self.style.quote}"

    def _check_argument(
        self,
        tool: ProgramTool,
        argument: _Argument,
        arguments: list[_Argument],
        stops: Sequence[str],
    ) -> None:
        """Raise `BridgeError` if the parser would truncate `argument` or take it for markup."""
        text = argument.value if isinstance(argument.value, str) else encode_json(argument.value)
        subject = _describe_argument(tool, argument)
        if stop := next((stop for stop in stops if stop in text), None):
            _raise_error(f"{subject} holds the program's stop sequence {quote(stop)}")
        if argument.parameter.style.has_cdata and "]]>" in text:
            _raise_error(f"{subject} holds ']]>', which would end its CDATA section")
        if "<" not in text:
            return
        # The argument's opening tag is harmless inside its value, provided that it is not closed.
        misleading = {f"</{name}>" for name in self._get_tag_names(tool, argument, arguments)}
        misleading |= {tag.replace("/", "", 1) for tag in misleading} - {f"<{argument.name}>"}
        # The JSON of an array escapes the quotes that its items have as elements.
        for tag in TAG.finditer(text.replace('\\"', '"')):
            if tag["name"].lower() in self._reserved or tag[0] in misleading:
                _raise_error(
                    f"{subject} holds {quote(tag[0])}, which would read as part of the call"
                )

    def _get_tag_names(
        self, tool: ProgramTool, argument: _Argument, others: list[_Argument]
    ) -> set[str]:
        names = set()
        if self.style.form in ("element", "typed"):
            names = {*tool.arguments.values(), *(other.name for other in others)}
        style = argument.parameter.style
        if style.arrays is Form.ITEMS and not isinstance(argument.value, str):
            names.add(style.item_tag)
        if style.objects is Form.ELEMENTS:
            values = value_writer.walk_values(argument.value)
            names.update(key for value in values if isinstance(value, dict) for key in value)
        return names


def _is_omitted(parameter: Parameter, value: Json) -> bool:
    if parameter.is_required:
        return False
    schema = parameter.shape.schema
    has_default = isinstance(schema, dict) and bool(schema.get("default"))
    is_repeated = parameter.style.arrays is Form.REPEATED
    # A legacy parser would take `null` for text, and an empty element for one item.
    return value is None or (value == [] and is_repeated and not has_default)


def _describe_argument(tool: ProgramTool, argument: _Argument) -> str:
    return f"the argument {quote(argument.name)} of {quote(tool.name)}"


def _validate_name(name: str) -> str:
    if not value_writer.is_safe_name(name):
        _raise_error(f"{quote(name)} can't be written as a name in a call")
    return name


def _find_index(prefill: str, name: str) -> int:
    """Return the index of the argument `name` in `prefill`, or its length if it is absent."""
    indexes = (prefill.find(form) for form in (f"<{name}>", f'"{name}"', f"'{name}'"))
    return min((index for index in indexes if index >= 0), default=len(prefill))


def _format_literal(value: Json) -> str:
    return encode_json(value) if isinstance(value, str) else repr(value)


def _wrap_lines(tag: str, lines: list[str], attributes: str = "") -> list[str]:
    return [f"<{tag}{attributes}>", *lines, f"</{tag}>"] if tag else lines


def _raise_error(cause: str) -> NoReturn:
    remedy = "The call was not given to the program. Native tool use has no such limit."
    raise BridgeError(bridge_rules.UNWRITABLE_CALL.create_problem(ROOT_PATH, cause, remedy))
