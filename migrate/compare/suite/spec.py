"""The typed form of a schema-validated suite file, and its run options."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from migrate.bridge.translate.bedrock_ids import UnknownGeographyError, build_bedrock_id
from migrate.compare.aws import find_aws_region
from migrate.compare.decision import DEFAULT_MARGIN, DEFAULT_MIN_PASS_RATE, Criteria
from migrate.compare.errors import CompareError
from migrate.compare.expectation import IgnoreList, Matcher, ensure_list
from migrate.compare.records import MODES, Mode
from migrate.findings.positions import JsonPath
from migrate.json_values.values import format_as_text
from migrate.legacy.review_decisions import NO_DECISIONS, ReviewDecisions
from migrate.model import Json, JsonObject
from migrate.native.models import DEFAULT_MODEL

DEFAULT_MAX_TOKENS = 16_000
DEFAULT_MAX_STEPS = 10

# An error factory that takes the path in the suite, the cause and the remedy.
type ErrorFactory = Callable[[JsonPath, str, str], CompareError]


class ModeOptions(NamedTuple):
    """The request options of a mode. If `max_tokens` is `None`, a log's value is kept."""

    model: str
    max_tokens: int | None
    settings: JsonObject
    decisions: ReviewDecisions = NO_DECISIONS


class RunOptions(NamedTuple):
    model: str
    modes: Mapping[Mode, ModeOptions]
    repeats: int
    max_steps: int
    tool_timeout: float
    criteria: Criteria
    prices: JsonObject


class Overrides(NamedTuple):
    """Command-line options that override the suite. `questions` replace its cases."""

    questions: Sequence[str] = ()
    model: str | None = None
    repeats: int | None = None
    max_steps: int | None = None
    margin: float | None = None
    prices: JsonObject | None = None
    provider: str = "anthropic"
    has_custom_server: bool = False
    decisions: ReviewDecisions = NO_DECISIONS


class Scope(NamedTuple):
    """The keys common to a suite and a case, at `path`. `tools` is a list or a file name."""

    path: JsonPath
    tools: str | list[JsonObject]
    variables: Mapping[str, str]
    responses: Mapping[str, Json]
    ignored: IgnoreList

    @classmethod
    def from_json(cls, path: JsonPath, data: JsonObject) -> Scope:
        variables = {name: format_as_text(value) for name, value in data.get("vars", {}).items()}
        ignored = IgnoreList(**data.get("ignore", {}))
        return cls(path, data.get("tools", []), variables, data.get("responses", {}), ignored)


class CaseSpec(NamedTuple):
    """A case as written in the suite. `expect` stays JSON until its variables are filled in."""

    scope: Scope
    name: str | None
    turns: list[str] | None
    transcript: str | None
    log: str | None
    expect: JsonObject

    @classmethod
    def from_json(cls, index: int, data: JsonObject) -> CaseSpec:
        return cls(
            Scope.from_json(("cases", index), data),
            str(data["name"]) if "name" in data else None,
            [str(turn) for turn in ensure_list(data["turns"])] if "turns" in data else None,
            data.get("transcript"),
            data.get("log"),
            data.get("expect", {}),
        )


class SuiteSpec(NamedTuple):
    scope: Scope
    prompt: str | None
    native_prompt: str | None
    system: str | None
    forbidden: Sequence[str]
    matcher: Matcher
    cases: Sequence[CaseSpec]
    options: RunOptions

    @property
    def has_prompt(self) -> bool:
        return self.prompt is not None or self.system is not None or bool(self.scope.tools)

    @classmethod
    def from_json(cls, data: JsonObject, overrides: Overrides) -> SuiteSpec:
        cases = [{"name": text, "turns": text} for text in dict.fromkeys(overrides.questions)]
        return cls(
            Scope.from_json((), data),
            data.get("prompt"),
            data.get("native_prompt"),
            data.get("system"),
            data.get("forbid", ()),
            Matcher(data.get("any_case", False), data.get("tolerance", 0)),
            [CaseSpec.from_json(index, case) for index, case in enumerate(cases or data["cases"])],
            _parse_options(data, overrides),
        )


def _parse_options(data: JsonObject, overrides: Overrides) -> RunOptions:
    suite_model = data.get("model", DEFAULT_MODEL)
    model = _resolve_model_id(overrides.model or suite_model, overrides.provider, suite_model)

    def parse_mode_options(mode: Mode) -> ModeOptions:
        mode_data = data.get(mode, {})
        settings = data.get("settings", {}) | mode_data.get("settings", {})
        max_tokens = settings.pop("max_tokens", data.get("max_tokens"))
        mode_model = _resolve_model_id(mode_data.get("model", model), overrides.provider, model)
        max_tokens = mode_data.get("max_tokens", max_tokens)
        return ModeOptions(mode_model, max_tokens, settings, overrides.decisions)

    return RunOptions(
        model,
        {mode: parse_mode_options(mode) for mode in MODES},
        overrides.repeats or data.get("repeats", 3),
        overrides.max_steps or data.get("max_steps", DEFAULT_MAX_STEPS),
        data.get("tool_timeout", 30),
        Criteria(
            overrides.margin or data.get("margin", DEFAULT_MARGIN),
            data.get("min_pass_rate", DEFAULT_MIN_PASS_RATE),
        ),
        overrides.prices or data.get("prices", {}),
    )


def _resolve_model_id(model_id: str, provider: str, replaced_id: str) -> str:
    """Return the `provider`'s id for `model_id`. Bedrock's keeps the prefix of `replaced_id`."""
    if provider != "bedrock":
        return model_id
    try:
        return build_bedrock_id(model_id, region=find_aws_region(), replaced_id=replaced_id)
    except UnknownGeographyError as error:
        raise CompareError(f"{error}. {error.remedy}") from None
