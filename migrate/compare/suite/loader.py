"""Loading and validation of a suite, prompt, transcript or log."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from migrate.compare.definitions import Definitions
from migrate.compare.errors import CompareError
from migrate.compare.expectation import Expectation
from migrate.compare.records import MODES, Mode, RequestInterner, hash_json
from migrate.compare.suite.cases import Case, Suite
from migrate.compare.suite.expectations import ExpectationBuilder, merge_recorded_calls
from migrate.compare.suite.logs import Log
from migrate.compare.suite.placeholders import iter_placeholders, iter_template_syntax, substitute
from migrate.compare.suite.prompts import (
    QUESTION,
    InitialRequestBuilder,
    InitialRequests,
    NativePrompt,
    Prompt,
    convert_to_native,
    read_native_prompt,
    read_prompt,
)
from migrate.compare.suite.responses import ResponseTable, parse_responses
from migrate.compare.suite.settings import check_settings, describe_differences
from migrate.compare.suite.sources import (
    DataFile,
    load_sources,
    open_source_file,
    strip_constant_name,
)
from migrate.compare.suite.spec import CaseSpec, ModeOptions, Overrides, Scope, SuiteSpec
from migrate.compare.suite.traffic import TrafficRestriction
from migrate.compare.suite.transcripts import Transcript, extract_initial_request, read_transcript
from migrate.compare.turns import append_user_content
from migrate.compare.user_code import UserCode
from migrate.files.formats import detect_file_kind
from migrate.files.io.sidecar_paths import find_tools_file
from migrate.findings import quote
from migrate.findings.positions import JsonPath
from migrate.model import Json, JsonObject

_PROMPT_PARTS = ("system", "tools", "messages")
# A JSON or YAML file with one of these keys is a suite. Any other is a request.
_SUITE_KEYS = ("cases", "case", "responses", "native_prompt", "vars", "repeats")


def load_suite(reference: str, overrides: Overrides, limit: int | None = None) -> Suite:
    """Load the file that `reference` names, applying `overrides`. Raises `CompareError`.

    With `limit`, a log may have cases only for its first `limit` conversations in execution order.
    """
    path = Path(reference)
    file = DataFile(path) if detect_file_kind(reference) in ("yaml", "json") else None
    if file and isinstance(file.data, dict) and not file.data.keys().isdisjoint(_SUITE_KEYS):
        file.data |= {"cases": [{}]} if overrides.questions else {}
        file.validate()
        data = file.data
    elif overrides.questions:
        file, data = None, {"prompt": path.name}
    else:
        with open_source_file(Path(strip_constant_name(reference))) as input_file:
            key = "log" if input_file.kind == "json_lines" else "transcript"
        file, data = None, {"cases": [{key: path.name}]}
    spec = SuiteSpec.from_json(data, overrides)
    loader = _SuiteLoader(path.parent, spec, file, limit)
    check_settings(loader.modes, loader.create_setting_error, overrides)
    try:
        cases = loader.load_cases()
    except CompareError:
        if not loader.unread_conversation_count:
            raise
        # The suite may name a tool that only an unread conversation defines.
        return load_suite(reference, overrides)
    options = spec.options._replace(modes=loader.modes)
    notes = list(dict.fromkeys([*loader.notes, *describe_differences(loader.modes)]))
    return Suite(
        path.name,
        path.parent,
        cases,
        options,
        notes,
        bool(overrides.questions),
        loader.restrictions,
        loader.unread_conversation_count,
    )


class _SuiteLoader:
    def __init__(
        self, directory: Path, spec: SuiteSpec, file: DataFile | None, limit: int | None
    ) -> None:
        self._directory, self._spec, self._file = directory, spec, file
        self._limit, self.unread_conversation_count = limit, 0
        if spec.prompt is not None and spec.system is not None:
            raise self._create_error(("system",), "both prompt and system are set", "Keep one.")
        self._code = UserCode(directory)
        self._expectations = ExpectationBuilder(spec, self._code, self._create_error)
        self._native = self._load_native_prompt()
        self.modes: dict[Mode, ModeOptions] = dict(spec.options.modes)
        if self._native:
            self.modes["native"] = self._native.merge_options(self.modes["native"])
        self.notes: list[str] = list(self._native.notes) if self._native else []
        self.restrictions: list[TrafficRestriction] = []
        self._request_builder = InitialRequestBuilder(self.modes, self._native)
        self._interner = RequestInterner()
        self._prompts: dict[str, Prompt] = {}
        self._initial_requests: dict[str, InitialRequests] = {}

    def _create_error(self, path: JsonPath, cause: str, remedy: str) -> CompareError:
        if self._file:
            return self._file.create_error(path, cause, remedy)
        return CompareError(f"{cause[0].upper()}{cause[1:]}. {remedy}")

    def create_setting_error(self, mode: Mode, key: str, cause: str, remedy: str) -> CompareError:
        """Return the error for the setting `key` of `mode`, located at its definition."""
        if mode == "native" and self._native and key in self._native.settings:
            return self._create_error(
                ("native_prompt",), f"in {self._native.name}, {cause}", remedy
            )
        is_mode_setting = self._file and key in self._file.data.get(mode, {}).get("settings", {})
        location = (mode, "settings", key) if is_mode_setting else ("settings", key)
        return self._create_error(location, cause, remedy)

    def load_cases(self) -> list[Case]:
        cases: dict[str, Case] = {}
        for spec in self._spec.cases:
            group = list(self._load_log(spec, spec.log) if spec.log else self._iter_cases(spec))
            all_tools = list(dict.fromkeys(case.definitions for case in group))
            location = spec.scope.path
            forbidden = spec.expect.get("forbid", ())
            self._expectations.check_names(spec.scope, forbidden, (*location, "expect"), all_tools)
            self._check_responses(spec.scope, all_tools)
            for case in group:
                if cases.setdefault(case.name, case) is not case:
                    cause = f"two cases are named {quote(case.name)}"
                    raise self._create_error((*location, "name"), cause, "Rename one of them.")
        all_tools = list(dict.fromkeys(case.definitions for case in cases.values()))
        self._expectations.check_names(self._spec.scope, self._spec.forbidden, (), all_tools)
        if not any(spec.transcript or spec.log for spec in self._spec.cases):
            self._check_responses(self._spec.scope, all_tools)
        return list(cases.values())

    def _load_log(self, spec: CaseSpec, name: str) -> list[Case]:
        location = spec.scope.path
        if spec.turns or spec.transcript or spec.scope.responses or "calls" in spec.expect:
            cause = "a log has its own turns, calls and results"
            raise self._create_error((*location, "log"), cause, "Move these to another case.")
        log = Log(self._directory / name, spec.name or name, is_sampled=self._limit is not None)
        limit = batch_size = self._limit or 0
        while True:  # A conversation may turn out to have no usable step.
            log.read_conversations(batch_size)
            cases = self._build_log_cases(spec, log)
            if not log.unread_count or len({case.conversation for case in cases}) >= limit:
                break
            batch_size *= 2
        self.unread_conversation_count += log.unread_count
        if not cases:
            remedy = (
                "A step is an assistant's turn in a request with tools, or the response to one."
            )
            cause = f"there is no step to replay in {name}"
            raise self._create_error((*location, "log"), cause, " ".join([*log.notes, remedy]))
        self.notes += log.notes
        self.restrictions += log.restrictions
        return cases

    def _build_log_cases(self, spec: CaseSpec, log: Log) -> list[Case]:
        expectations = {
            tools: self._expectations.build(spec.expect, spec.scope, tools)
            for tools in log.all_definitions
        }
        native = self._native and self._native._replace(
            parts=substitute(self._native.parts, self._merge_variables(spec))
        )
        return log.build_cases(self.modes, native, expectations)

    def _iter_cases(self, spec: CaseSpec) -> Iterator[Case]:
        if (file := spec.transcript) is None:
            name = spec.name or f"case {int(spec.scope.path[-1]) + 1}"
            yield self._build_case(name, spec, self._load_prompt(spec), Transcript([], {}, None))
            return
        sources = load_sources(self._directory, file)
        for number, source in enumerate(sources, 1):
            if self._spec.has_prompt:
                prompt = self._load_prompt(spec)
            else:
                request = extract_initial_request(file, source)
                prompt = read_prompt(file, request, self._load_tools(spec.scope))
            transcript = read_transcript(file, source, prompt.definitions.native_tools)
            if not transcript.turns:
                cause = f"there is no user turn in {file}"
                raise self._create_error(spec.scope.path, cause, 'Add a question, as in --ask "…".')
            name = f"{spec.name or file}{f' {number}' * (len(sources) > 1)}"
            yield self._build_case(name, spec, prompt, transcript)

    def _build_case(self, name: str, spec: CaseSpec, prompt: Prompt, recorded: Transcript) -> Case:
        variables = self._merge_variables(spec)
        turns = substitute(recorded.turns if spec.turns is None else spec.turns, variables)
        if any(isinstance(turn, str) and not turn.strip() for turn in turns):
            location = (*spec.scope.path, "turns")
            raise self._create_error(location, "a turn is blank", "Remove it.")
        if spec.transcript and not self._spec.has_prompt:
            initial = self._request_builder.build(prompt, {}, has_question=False)
            self.notes += initial.notes
            requests = initial.requests
        else:
            initial = self._build_initial_requests(spec, prompt, has_question=bool(turns))
            requests = {mode: _insert_question(initial.requests[mode], turns) for mode in MODES}
        requests = {mode: self._interner.intern(request) for mode, request in requests.items()}
        tools = initial.definitions
        suite_entries, case_entries = (
            substitute(parse_responses(scope, tools, self._create_error), variables)
            for scope in (self._spec.scope, spec.scope)
        )
        recorded_entries = substitute(recorded.responses, variables)
        responses = ResponseTable(suite_entries, case_entries, recorded_entries)
        # The lines of a transcript may be prefixes of one conversation.
        identity = [] if spec.transcript else [turns, responses.entries]
        prompt_parts = {
            key: requests["native"][key] for key in _PROMPT_PARTS if key in requests["native"]
        }
        return Case(
            name,
            hash_json([self._interner.hash_request(prompt_parts), *identity]),
            turns or [""],
            requests,
            tools,
            self._build_expectation(spec, tools, recorded),
            responses,
            initial.is_prefilled,
            None if self._native else prompt.bodies["legacy"].format,
        )

    def _merge_variables(self, spec: CaseSpec) -> dict[str, str]:
        return {**self._spec.scope.variables, **spec.scope.variables}

    def _build_expectation(
        self, spec: CaseSpec, tools: Definitions, recorded: Transcript
    ) -> Expectation:
        expect = substitute(spec.expect, self._merge_variables(spec))
        expectation = self._expectations.build(expect, spec.scope, tools)
        if recorded.calls is None:
            return expectation
        expectation = expectation._replace(any_order=expect.get("order") != "exact")
        return merge_recorded_calls(expectation, recorded.calls)

    def _build_initial_requests(
        self, spec: CaseSpec, prompt: Prompt, *, has_question: bool
    ) -> InitialRequests:
        """Return the first requests of `spec`, with all placeholders substituted but `QUESTION`."""
        variables = self._merge_variables(spec)
        key = json.dumps([spec.scope.tools, sorted(variables), has_question])
        if key not in self._initial_requests:
            if not has_question and not prompt.bodies["legacy"].request.get("messages"):
                raise self._create_error(spec.scope.path, "there is no user turn", "Add `turns`.")
            initial = self._request_builder.build(prompt, variables, has_question=has_question)
            self._check_placeholders(initial.requests, variables, spec.scope.path)
            self.notes += initial.notes
            self._initial_requests[key] = initial
        initial = self._initial_requests[key]
        return initial._replace(requests=substitute(initial.requests, variables))

    def _check_placeholders(
        self, requests: Json, variables: Mapping[str, str], location: JsonPath
    ) -> None:
        for syntax in iter_template_syntax(requests):
            cause = f"the prompt is a template, with {quote(syntax)}"
            raise self._create_error(location, cause, "Render it, and give the finished text.")
        for name in iter_placeholders(requests):
            if name not in variables and name != QUESTION:
                cause = f"nothing fills the prompt's placeholder {{{name}}}"
                escape = f'If it is plain text, write {name}: "{{{name}}}".'
                raise self._create_error(location, cause, f"Add it to a suite's `vars`. {escape}")

    def _load_prompt(self, spec: CaseSpec) -> Prompt:
        key, suite = json.dumps(spec.scope.tools), self._spec
        if key not in self._prompts:
            source: Json = {"system": suite.system or ""}
            tools = self._load_tools(suite.scope) + self._load_tools(spec.scope)
            if suite.prompt is not None:
                source = load_sources(self._directory, suite.prompt)[0]
                if not suite.scope.tools:
                    tools = self._load_sidecar_tools(suite.prompt, source) + tools
            self._prompts[key] = read_prompt(suite.prompt or "the suite", source, tools)
        return self._prompts[key]

    def _load_native_prompt(self) -> NativePrompt | None:
        if (name := self._spec.native_prompt) is None:
            return None
        source = load_sources(self._directory, name)[0]
        return read_native_prompt(name, source, self._load_sidecar_tools(name, source))

    def _load_tools(self, scope: Scope) -> list[JsonObject]:
        if isinstance(scope.tools, str):
            return self._load_tools_file(scope.tools)
        return list(scope.tools and convert_to_native("tools", {"tools": scope.tools})["tools"])

    def _load_tools_file(self, name: str) -> list[JsonObject]:
        source = load_sources(self._directory, name)[0]
        return list(convert_to_native(name, source).get("tools", []))

    def _load_sidecar_tools(self, name: str, source: Json) -> list[JsonObject]:
        """Return the tools in the sidecar file that `convert --write` created for `name`."""
        sidecar_path = find_tools_file(str(self._directory / strip_constant_name(name)))
        if sidecar_path is None or "tools" in convert_to_native(name, source):
            return []
        return self._load_tools_file(str(Path(name).with_name(Path(sidecar_path).name)))

    def _check_responses(self, scope: Scope, all_tools: list[Definitions]) -> None:
        for name in scope.responses:
            self._expectations.check_tool_name(name, all_tools, (*scope.path, "responses", name))


def _insert_question(request: JsonObject, turns: list[Json]) -> JsonObject:
    """Return `request` with the first of `turns` substituted for `QUESTION`."""
    if not turns:
        return request
    text = turns[0] if isinstance(turns[0], str) else ""
    messages = substitute(request["messages"], {QUESTION: text})
    if not text:  # The question has non-text blocks.
        previous = messages if messages[-1]["content"] else messages[:-1]
        messages = append_user_content(previous, turns[0])
    return request | {"messages": messages}
