"""Check a rewritten request by itself: it must be native, and valid for its model."""

from collections.abc import Iterator

from migrate.bridge.routes import Route
from migrate.bridge.translate.api_versions import (
    LEGACY_API_VERSION,
    LEGACY_BEDROCK_VERSION,
    LEGACY_VERTEX_VERSION,
)
from migrate.conversion import read_source
from migrate.findings import Command, Problem, create_findings
from migrate.findings.catalog import input_rules, message_rules, migration_rules
from migrate.findings.positions import ROOT_PATH, DataPath
from migrate.lint.engine import run_checks
from migrate.model import JsonObject
from migrate.native.settings import check_outdated_settings, find_requested_model
from migrate.verify.differences import Difference, convert_finding

_SAMPLING_VERSIONS = (LEGACY_API_VERSION, LEGACY_BEDROCK_VERSION, LEGACY_VERTEX_VERSION)
# The calls in a history are the recorded ones, which `compare_calls` checks against the tools.
_IGNORED_RULES = (message_rules.UNDEFINED_TOOL, message_rules.INVALID_ARGUMENTS)


def check_request(route: Route, request: JsonObject, api_version: str) -> list[Difference]:
    """Return what `check` finds in `request`. `api_version` is its `anthropic-version` header."""
    result = read_source(request)
    problems = [
        *run_checks(request, result),
        *check_outdated_settings(result.conversation),
        *_check_required_keys(route, request),
    ]
    ignored = {*_IGNORED_RULES}
    if _accepts_sampling(request, request.get("anthropic_version") or api_version):
        ignored.add(migration_rules.SAMPLING_SETTING)
    added = (message_rules.UNKNOWN_FIELD, DataPath(("model",)))  # The route named the model.
    problems = [item for item in problems if item.rule not in ignored and item[:2] != added]
    return list(map(convert_finding, create_findings(problems, Command.VERIFY, request)))


def _accepts_sampling(request: JsonObject, api_version: object) -> bool:
    model = find_requested_model(request)
    thinking = request.get("thinking")
    is_thinking_on = isinstance(thinking, dict) and thinking.get("type") != "disabled"
    has_both = "temperature" in request and "top_p" in request
    is_accepted = model is not None and model.accepts_sampling and api_version in _SAMPLING_VERSIONS
    return is_accepted and not is_thinking_on and not has_both


def _check_required_keys(route: Route, request: JsonObject) -> Iterator[Problem]:
    """Yield a problem for each missing key, which `check` allows in a partial request."""
    required = ["anthropic_version" if route.model is not None else "model"]
    if route.kind != "count":
        required.append("max_tokens")
    for key in required:
        if "messages" in request and request.get(key) in (None, ""):
            cause, remedy = f"the request has no {key}", "Add it, since the API requires it."
            yield input_rules.MALFORMED_REQUEST.create_problem(ROOT_PATH, cause, remedy)
