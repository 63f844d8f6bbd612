"""Bridge errors, and the error formats of the Anthropic API and Bedrock."""

from collections.abc import Sequence
from typing import NamedTuple

from migrate.findings import Command, Problem, create_findings
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
from migrate.model import Json, JsonObject


class ErrorType(NamedTuple):
    """The name that each service gives to one HTTP error status."""

    anthropic: str
    bedrock: str


_TYPES = {
    400: ErrorType("invalid_request_error", "ValidationException"),
    401: ErrorType("authentication_error", "UnrecognizedClientException"),
    403: ErrorType("permission_error", "AccessDeniedException"),
    404: ErrorType("not_found_error", "ResourceNotFoundException"),
    413: ErrorType("request_too_large", "ValidationException"),
    429: ErrorType("rate_limit_error", "ThrottlingException"),
    500: ErrorType("api_error", "InternalServerException"),
    503: ErrorType("api_error", "ServiceUnavailableException"),
    504: ErrorType("timeout_error", "ModelTimeoutException"),
    529: ErrorType("overloaded_error", "ServiceUnavailableException"),
}
MAX_REPORTED_FINDINGS = 5

# Remedies for statuses caused by the key, the account or the model, and not by the request.
SETUP_ADVICE = {
    401: "Check ANTHROPIC_API_KEY.",
    402: "Check the account's billing.",
    403: "Check what this key may use.",
    404: "Check --model and --base-url.",
}
_BEDROCK_ADVICE = {
    **dict.fromkeys((401, 403), "Check the AWS credentials, and that they may use this model."),
    404: "Check --model, the region and --bedrock-url.",
}
_VERTEX_ADVICE = {
    **dict.fromkeys((401, 403), "Check the Google credentials, and that they may use this model."),
    404: "Check --model, that the location serves it, and that --vertex-url ends in /v1.",
}


class BridgeError(Exception):
    """An error response to a request. `source` is the request that `problems` point into."""

    def __init__(
        self, problems: Problem | Sequence[Problem], status: int = 400, source: Json = None
    ) -> None:
        self.problems = [problems] if isinstance(problems, Problem) else list(problems)
        self.status = status
        self.findings = create_findings(self.problems, Command.REFUSAL, source)
        self.message = "tool-migrate: " + " ".join(map(str, self.findings[:MAX_REPORTED_FINDINGS]))
        super().__init__(self.message)

    @property
    def is_upstream_failure(self) -> bool:
        return self.problems[0].rule is bridge_rules.UPSTREAM_FAILED

    def build_body(self, *, is_bedrock: bool = False) -> JsonObject:
        return build_error_body(self.status, self.message, is_bedrock=is_bedrock)


def create_upstream_error(cause: str, status: int = 502) -> BridgeError:
    remedy = "Check the upstream's URL, or send the request again."
    return BridgeError(
        bridge_rules.UPSTREAM_FAILED.create_problem(ROOT_PATH, cause, remedy), status
    )


def get_status_remedy(status: int, *, is_bedrock: bool, is_vertex: bool = False) -> str:
    """Return the remedy for an upstream error with the HTTP `status`."""
    if status == 429 or status >= 500:
        return "The service is busy or failing. Try again later."
    overrides = _BEDROCK_ADVICE if is_bedrock else _VERTEX_ADVICE if is_vertex else {}
    remedies = SETUP_ADVICE | overrides
    return remedies.get(
        status, "Check --model and --set, and run tool-migrate check on a recording."
    )


def get_error_type(status: int) -> ErrorType:
    return _TYPES.get(status) or _TYPES[500 if status >= 500 else 400]


def get_bedrock_stream_error_name(type_name: Json) -> str:
    """Return Bedrock's stream exception name for either service's `type_name`."""
    name = get_error_type(get_error_status(type_name)).bedrock
    return name[0].lower() + name[1:]


def get_error_status(type_name: Json) -> int:
    """Return the HTTP status for either service's error `type_name`, or 500 if unknown."""
    lowercase_name = str(type_name).lower()
    statuses = (
        status for status, names in _TYPES.items() if lowercase_name in map(str.lower, names)
    )
    return next(statuses, 500)


def build_error_body(status: int, message: str, *, is_bedrock: bool = False) -> JsonObject:
    """Return an error body with `message`. Anthropic's is also the `error` event of a stream."""
    if is_bedrock:
        return {"message": message}
    return {
        "type": "error",
        "error": {"type": get_error_type(status).anthropic, "message": message},
    }


def extract_error_message(body: Json) -> str | None:
    """Return the message in any service's error `body`, or `None`."""
    if isinstance(body, list) and body:  # Vertex's streaming route puts its error in an array.
        body = body[0]
    if not isinstance(body, dict):
        return None
    error = body["error"] if isinstance(body.get("error"), dict) else body
    message = error.get("message", error.get("Message"))
    return message if isinstance(message, str) else None
