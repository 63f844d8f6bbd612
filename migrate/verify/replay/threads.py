"""Server-side threads, with which a request sends only the turns after an earlier reply."""

from migrate.bridge.translate.errors import BridgeError
from migrate.findings import quote
from migrate.findings.catalog import input_rules
from migrate.findings.positions import DataPath
from migrate.model import JsonObject

_STORED_KEYS = ("system", "tools")


class ThreadStore:
    """The state of each thread, by the id of the reply that it ends with."""

    def __init__(self) -> None:
        self._states: dict[str, JsonObject] = {}

    def add_reply(self, request: JsonObject, reply: JsonObject) -> None:
        """Store the expanded `request` with its `reply`, if it asked for a thread."""
        if request.get("thread"):
            turn = {"role": "assistant", "content": reply["content"]}
            stored_fields = {key: request[key] for key in _STORED_KEYS if key in request}
            self._states[reply["id"]] = stored_fields | {"messages": [*request["messages"], turn]}

    def expand_request(self, request: JsonObject) -> JsonObject:
        """Return `request` with the content of the thread it continues, or raise `BridgeError`."""
        thread = request.get("thread")
        if not isinstance(thread, dict) or thread.get("type") != "continue":
            return request
        reply_id = str(thread.get("previous_message_id"))
        if reply_id not in self._states:
            cause = f"previous_message_id {quote(reply_id)} is not the id of a reply in a thread"
            raise _create_error(cause, "Pass the id of the last reply.")
        if repeated := [key for key in _STORED_KEYS if key in request]:
            cause = f"a request that continues a thread must not repeat {' or '.join(repeated)}"
            raise _create_error(cause, "Send it only with the request that creates the thread.")
        state, turns = self._states[reply_id], request.get("messages")
        is_list = isinstance(turns, list)
        return request | state | {"messages": state["messages"] + turns if is_list else turns}


def _create_error(cause: str, remedy: str) -> BridgeError:
    position = DataPath(("thread",))
    return BridgeError(input_rules.MALFORMED_REQUEST.create_problem(position, cause, remedy))
