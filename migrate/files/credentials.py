"""Finds and redacts the credentials in a request body, such as an MCP server's token."""

import json
import re
from collections.abc import Callable, Collection
from functools import partial

from migrate.model import Json, JsonObject
from migrate.text.patterns import compile_lazily

REDACTED = "[redacted]"

# These hold the conversation and the user's schemas, where `password` is only a parameter's name.
_CONTENT_KEYS = frozenset({"messages", "system", "input_schema", "input_examples", "schema"})
_CREDENTIAL_NAME = compile_lazily(
    r"(?i)(?:(?:^|auth|authorization|access|refresh|session|security|bearer|api|credit)[-_]?token"
    r"|(?:api|access|secret|private)[-_]?key"
    r"|secret(?:_value)?|password|authorization|credentials?|cookie)$"
)
# Matches the user information of a URL, or the name and value of a query parameter.
_URL_PART = compile_lazily(r"(?<=://)[^/?#]+(?=@)|(?<=[?&])(?P<name>[^=&#?]+)=(?P<value>[^&#]+)")
# A shorter value may be an ordinary word, so it is redacted only in its own field.
_MIN_SEARCHED_LENGTH = 12

type _Replace = Callable[[str], str]


def find_credentials(request: JsonObject) -> list[str]:
    """Return the values of the credentials in `request`."""
    return _redact_fields(request)[1]


def find_redacted_keys(request: JsonObject) -> list[str]:
    """Return the top-level keys of `request` whose values hold a redacted credential."""
    return [key for key, value in request.items() if REDACTED in find_credentials({key: value})]


def redact_request(request: JsonObject) -> JsonObject:
    """Return `request` with `REDACTED` for each credential, in its field and where it is quoted."""
    redacted, credentials = _redact_fields(request)
    return dict(redact_quotations(redacted, credentials))


def redact_quotations(value: Json, credentials: Collection[str]) -> Json:
    """Return `value` with `REDACTED` for each occurrence of one of `credentials` in a string."""
    if not (searched := select_searchable(credentials)):
        return value
    occurrence = re.compile("|".join(map(re.escape, searched)))
    return _map_strings(value, lambda text: occurrence.sub(REDACTED, text))


def redact_error(error: Json, credentials: Collection[str]) -> Json:
    """Return `error` with `REDACTED` for each of `credentials`. A short one must be a whole word.

    An error is not the user's text, so even a credential that may be an ordinary word is redacted.
    """
    tokens = {credential.removeprefix("Bearer ") for credential in credentials} - {""}
    # An error may quote the request as JSON text.
    tokens |= {json.dumps(token)[1:-1] for token in tokens}
    patterns = [
        re.escape(token)
        if len(token) >= _MIN_SEARCHED_LENGTH
        else rf"(?<!\w){re.escape(token)}(?!\w)"
        for token in sorted(tokens, key=len, reverse=True)
    ]
    return (
        _map_strings(error, partial(re.compile("|".join(patterns)).sub, REDACTED))
        if patterns
        else error
    )


def select_searchable(credentials: Collection[str]) -> list[str]:
    """Return the `credentials` that are long enough to search text for, longest first."""
    tokens = {credential.removeprefix("Bearer ") for credential in credentials}
    return sorted(
        (token for token in tokens if len(token) >= _MIN_SEARCHED_LENGTH), key=len, reverse=True
    )


def _redact_fields(request: JsonObject) -> tuple[JsonObject, list[str]]:
    """Return `request` with its credential fields redacted, and the values that they had."""
    credentials: list[str] = []

    def redact(credential: str) -> str:
        credentials.append(credential)
        return credential and REDACTED

    return _map_credentials("", request, redact), credentials


def _map_credentials(key: str, value: Json, replace: _Replace) -> Json:
    """Return `value`, which is stored under `key`, with `replace` applied to its credentials."""
    if key in _CONTENT_KEYS:
        return value
    if _CREDENTIAL_NAME.search(key):
        return _map_strings(value, replace)
    if isinstance(value, dict):
        members = {name: _map_credentials(str(name), item, replace) for name, item in value.items()}
        if key == "headers":
            # Any header may be a credential, but `application/json` must not be searched for.
            return _map_strings(
                members, lambda text: replace(text) if text == REDACTED else REDACTED
            )
        return members
    if isinstance(value, list | tuple):
        return [_map_credentials(key, item, replace) for item in value]
    if key == "url" and isinstance(value, str):
        return _URL_PART.sub(lambda part: _map_url_part(part, replace), value)
    return value


def _map_url_part(part: re.Match[str], replace: _Replace) -> str:
    if (name := part["name"]) is None:
        return replace(part[0])
    is_credential = name == "key" or _CREDENTIAL_NAME.search(name)
    return f"{name}={replace(part['value'])}" if is_credential else part[0]


def _map_strings(value: Json, replace: _Replace) -> Json:
    if isinstance(value, dict):
        return {key: _map_strings(item, replace) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_strings(item, replace) for item in value]
    return replace(value) if isinstance(value, str) else value
