"""Detect a Bedrock guardrail in a request's headers, and its intervention in a reply."""

from collections.abc import Mapping

_IDENTIFIER_HEADER = "x-amzn-bedrock-guardrailidentifier"
_GUARDRAIL_HEADERS = (_IDENTIFIER_HEADER, "x-amzn-bedrock-guardrailversion", "x-amzn-bedrock-trace")


def get_guardrail_headers(headers: Mapping[str, object]) -> dict[str, str]:
    """Return the guardrail `headers`, with lowercase names. The last duplicate wins."""
    lowered = {name.lower(): value for name, value in headers.items()}
    values = ((name, lowered.get(name)) for name in _GUARDRAIL_HEADERS)
    return {name: value for name, value in values if isinstance(value, str) and value}


def has_guardrail(headers: Mapping[str, object]) -> bool:
    """Return whether a request's `headers` name a guardrail."""
    return _IDENTIFIER_HEADER in get_guardrail_headers(headers)


def has_guardrail_intervened(reply: Mapping[str, object]) -> bool:
    """Return whether a guardrail blocked or masked the content of `reply`."""
    return reply.get("amazon-bedrock-guardrailAction") == "INTERVENED"
