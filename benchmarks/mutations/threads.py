"""The scripted server, extended with the server-held threads that the SDK's tool runner uses."""

from typing import Any

from tests.support.upstream import MessageReply, Upstream


class _ThreadExpansion:
    """A handler mixin that expands a `continue` request, in place, to its whole conversation."""

    server: ThreadUpstream

    def route(self, path: str, headers: dict[str, str], body: dict[str, Any]) -> None:
        if body.pop("thread", {}).get("type") == "continue":
            previous = self.server.last_conversation
            body |= previous | body | {"messages": previous["messages"] + body["messages"]}
        super().route(path, headers, body)


class ThreadUpstream(Upstream):
    """An `Upstream` that holds one thread: its last request, followed by the reply."""

    def __init__(self, script: Any) -> None:
        super().__init__(script)
        self.RequestHandlerClass = type("Handler", (_ThreadExpansion, self.RequestHandlerClass), {})
        self.last_conversation: dict[str, Any] = {}

    def take_next_reply(self, body: dict[str, Any]) -> Any:
        reply = super().take_next_reply(body)
        if isinstance(reply, MessageReply):
            turn = {"role": "assistant", "content": reply.content}
            self.last_conversation = body | {"messages": [*body["messages"], turn]}
        return reply
