"""Select the call writer for a request, from its prompt and the calls in its turns."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from migrate.bridge.translate.content import join_text, may_contain_legacy_block, scan_calls
from migrate.bridge.translate.options import LIBRARY_FORMS
from migrate.bridge.translate.style.call_style import CallStyle, PromptText, detect_call_style
from migrate.bridge.translate.style.call_writer import CallWriter
from migrate.bridge.translate.style.custom_call_syntax import has_custom_syntax, mentions_call_tag
from migrate.bridge.translate.style.libraries import Library
from migrate.bridge.translate.style.program_tools import ProgramTool
from migrate.bridge.translate.style.value_evidence import ValueEvidence
from migrate.bridge.translate.style.value_style import FORM_CHOICES, ValueStyle
from migrate.findings import Problem, quote
from migrate.findings.catalog import bridge_rules, value_rules
from migrate.findings.positions import ROOT_PATH
from migrate.legacy.dialect import build_alternation
from migrate.legacy.values.shapes import Shape
from migrate.text.patterns import compile_lazily
lazy from migrate.native.wire import Message

_MAX_CACHED_WRITERS = 8
_MAX_LISTED_PARAMETERS = 5
_FAILURE = compile_lazily(r"(?i)error|exception|traceback|\bfail|\binvalid")
_NO_SYNTAX = bridge_rules.OWN_CALL_SYNTAX.create_problem(
    ROOT_PATH,
    "a prompt doesn't show how to write a call, so calls are written in the documented way",
    "If the program reads another syntax, pass --mode legacy.",
)


class WriterSelector:
    """A factory of writers for one `prompt`. `default` applies if the turns add no evidence.

    `value_evidence` is the part of `prompt` that may show how the program reads values.
    """

    def __init__(
        self,
        prompt: PromptText,
        value_evidence: PromptText,
        stops: Sequence[str],
        tools: Mapping[str, ProgramTool],
        library: Library | None,
        forms: Sequence[str],
    ) -> None:
        self._prompt, self._stops, self._tools = prompt, stops, tools
        self._value_evidence, self._library, self._forms = value_evidence, library, forms
        self._shapes = _collect_shapes(tools)
        self._has_sample = prompt.has_sample_call
        self._names_call_tag = self._has_sample or mentions_call_tag(prompt, stops)
        self._get_writer = lru_cache(_MAX_CACHED_WRITERS)(self._create_writer)
        self._get_turn_style = lru_cache(_MAX_CACHED_WRITERS)(self._read_call_style)
        self.default = self._create_writer(detect_call_style(prompt, stops), ())
        self._unknown_names = {name for _, name in _find_unknown_forms(self.default)}
        self._unknown_argument = compile_lazily(
            rf"""[<>"']{build_alternation(self._unknown_names)}[<>"']"""
        )

    def select_writer(self, turns: list[Message]) -> tuple[CallWriter, list[Problem]]:
        """Return the writer for a request with these `turns`, and warnings of missing evidence."""
        if self._has_sample and not self._unknown_names:
            return self.default, []
        contents = (turn["content"] for turn in turns if turn["role"] == "assistant")
        texts = [join_text(content) for content in contents if may_contain_legacy_block(content)]
        turn_style = self._get_turn_style(texts[0]) if texts and not self._has_sample else None
        examples = (
            filter(self._unknown_argument.search, _find_successful_calls(turns))
            if self._unknown_names
            else ()
        )
        writer = self._get_writer(turn_style or self.default.style, tuple(examples))
        warnings = [] if turn_style or self._names_call_tag else [_NO_SYNTAX]
        if unknown := list(_find_unknown_forms(writer)):
            warnings.append(_create_form_warning(unknown))
        return writer, warnings

    def _read_call_style(self, text: str) -> CallStyle | None:
        """Return the style of the calls in an assistant's `text`, if the bridge can write it."""
        prompt = self._prompt._replace(samples=list(_find_calls(text)))
        if not prompt.has_sample_call:
            return None
        writer = self._get_writer(detect_call_style(prompt, self._stops), ())
        return None if has_custom_syntax(prompt, self._stops, writer) else writer.style

    def _create_writer(self, call_style: CallStyle, calls: tuple[str, ...]) -> CallWriter:
        evidence = ValueEvidence(self._value_evidence, call_style, self._shapes, calls)
        tools = {}
        for tool_name, tool in self._tools.items():
            parameters = {}
            for name, parameter in tool.parameters.items():
                style = evidence.infer_style(parameter.name, parameter.shape)
                parameters[name] = parameter._replace(style=self._complete_style(style))
            tools[tool_name] = tool._replace(parameters=parameters)
        default_style = self._complete_style(evidence.default_style)
        return CallWriter(call_style, default_style, tools, self._library)

    def _complete_style(self, inferred: ValueStyle) -> ValueStyle:
        """Return `inferred` with the options, and the style of a library that is certain."""
        library = self._library
        if library and not library.option:
            is_named = any(form in LIBRARY_FORMS for form in self._forms)
            style = library.style
            if not is_named:
                style = style._replace(arrays=inferred.arrays, objects=inferred.objects)
            inferred = style.fill_forms(library.style)
        return inferred.apply_option(self._forms)


def _collect_shapes(tools: Mapping[str, ProgramTool]) -> dict[str, Shape]:
    """Return the shapes by parameter name. Where tools disagree, one that allows text wins."""
    parameters = [parameter for tool in tools.values() for parameter in tool.parameters.values()]
    parameters.sort(key=lambda parameter: "string" in parameter.shape.kinds)
    return {parameter.name: parameter.shape for parameter in parameters}


def _find_calls(text: str) -> Iterator[str]:
    return (text[node.start : node.end] for node in scan_calls(text))


def _find_successful_calls(turns: list[Message]) -> Iterator[str]:
    """Yield the assistant's calls, except where the rest of the round may report a failure."""
    for turn, answer in pairwise([*turns, None]):
        if turn and turn["role"] == "assistant" and may_contain_legacy_block(turn["content"]):
            text = join_text(turn["content"])
            calls = scan_calls(text)
            rest = (
                text[calls[0].end :] + join_text(answer["content"] if answer else "")
                if calls
                else ""
            )
            if not _FAILURE.search(rest):
                yield from (text[call.start : call.end] for call in calls)


def _find_unknown_forms(writer: CallWriter) -> Iterator[tuple[str, str]]:
    if writer.style.form not in ("json", "expression"):
        for tool in writer.tools.values():
            for parameter in tool.parameters.values():
                if not parameter.style.covers_shape(parameter.shape):
                    yield tool.name, parameter.name


def _create_form_warning(unknown: list[tuple[str, str]]) -> Problem:
    names = [f"{quote(name)} of {quote(tool)}" for tool, name in unknown[:_MAX_LISTED_PARAMETERS]]
    ellipsis = ", …" if len(unknown) > len(names) else ""
    cause = (
        "the request doesn't show how the program reads the array or object in "
        f"{', '.join(names)}{ellipsis}, so a reply with such a value will be an error"
    )
    return value_rules.VALUE_FORM_NOT_SHOWN.create_problem(ROOT_PATH, cause, FORM_CHOICES)
