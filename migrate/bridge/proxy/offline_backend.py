"""The proxy backend that responds without an upstream."""

from aiohttp import web

from migrate.bridge.proxy.request import ProxyRequest
from migrate.bridge.recording.responses import Responder
from migrate.bridge.translate.api_versions import VERSION_HEADER
from migrate.bridge.translate.errors import BridgeError
from migrate.findings import quote
from migrate.findings.catalog import bridge_rules
from migrate.findings.positions import ROOT_PATH
from migrate.model import Json

# Bedrock repeats a reply's token counts in these headers, which some programs read.
_USAGE_HEADERS = {
    "input_tokens": "x-amzn-bedrock-input-token-count",
    "output_tokens": "x-amzn-bedrock-output-token-count",
}


class OfflineBackend:
    """A backend that passes each request to `responder` and opens no connection."""

    is_private = True

    def __init__(self, responder: Responder) -> None:
        self._responder = responder

    async def close(self) -> None:
        """Do nothing, since there is no connection to close."""

    async def handle_request(self, incoming: ProxyRequest) -> web.StreamResponse:
        request = incoming.parse_body() if incoming.route else {}
        if incoming.route is None:
            cause = f"{incoming.http.method} {quote(incoming.path)} is not a route that is recorded"
            remedy = "Only requests to a model can be answered from a recording."
            raise BridgeError(bridge_rules.NOT_RECORDED.create_problem(ROOT_PATH, cause, remedy))
        api_version = incoming.http.headers.get(VERSION_HEADER, "")
        status, body, events = self._responder(incoming.route, request, api_version)
        if status != 200 or not isinstance(body, dict):
            return await incoming.send_json(status, body, {})
        headers = _build_usage_headers(body) if incoming.is_bedrock else {}
        if events is None:
            return await incoming.send_reply(body, headers)
        stream = incoming.open_stream()
        stream.set_headers(headers)
        stream.add(events)
        return await stream.end()


def _build_usage_headers(reply: Json) -> dict[str, str]:
    usage = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
    counts = {header: usage.get(key) for key, header in _USAGE_HEADERS.items()}
    return {header: str(count if isinstance(count, int) else 0) for header, count in counts.items()}
