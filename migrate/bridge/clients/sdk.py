"""The wrapper for the Anthropic SDK's clients."""

import inspect
from typing import Any

import anthropic

from migrate.bridge.clients.sdk_sender import AsyncSender, Sender
from migrate.bridge.clients.state import ClientState
from migrate.bridge.clients.wrapper import Wrapper
from migrate.bridge.routes import Route
from migrate.native.settings import SAMPLING_KEYS

# Maps each keyword argument that is not a body field to its key in the SDK's request options.
_OPTION_KEYS = {
    "extra_headers": "headers",
    "extra_query": "params",
    "extra_body": "extra_json",
    "timeout": "timeout",
}


class Completion(anthropic.BaseModel):
    """A Text Completions reply, for which the current SDK has no type."""

    type: str
    id: str
    model: str
    completion: str
    stop_reason: str | None
    stop: str | None


class BridgedAnthropic(Wrapper):
    """A client wrapper that bridges `messages` and `completions` and delegates the rest."""

    def __init__(self, client: Any, state: ClientState) -> None:
        is_async = inspect.iscoroutinefunction(client.post)
        sender = (AsyncSender if is_async else Sender)(client, state)
        messages = _Messages(client.messages, sender)
        super().__init__(client, messages=messages, completions=_Completions(sender))
        self._state = state

    def with_options(self, **options: Any) -> BridgedAnthropic:
        """Return a bridged copy of the client with `options` applied."""
        return BridgedAnthropic(self._wrapped.with_options(**options), self._state)

    copy = with_options

    def __enter__(self) -> BridgedAnthropic:
        self._wrapped.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._wrapped.__exit__(*exception)

    async def __aenter__(self) -> BridgedAnthropic:
        await self._wrapped.__aenter__()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._wrapped.__aexit__(*exception)


class _Messages(Wrapper):
    """A `messages` resource that sends through `sender` and accepts sampling arguments."""

    def __init__(self, resource: Any, sender: Sender) -> None:
        super().__init__(resource)
        self._bridged = type(resource)(sender)

    def create(self, **arguments: Any) -> Any:
        return self._bridged.create(**_move_sampling_to_extra_body(arguments))

    def stream(self, **arguments: Any) -> Any:
        return self._bridged.stream(**_move_sampling_to_extra_body(arguments))


class _Completions:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._completion_type = getattr(anthropic.types, "Completion", Completion)

    def create(self, **arguments: Any) -> Any:
        options = {_OPTION_KEYS[key]: arguments.pop(key) for key in _OPTION_KEYS.keys() & arguments}
        return self._sender.post(
            Route("complete").path,
            body=arguments,
            options={name: value for name, value in options.items() if value is not None},
            cast_to=self._completion_type,
            stream=arguments.get("stream") is True,
            stream_cls=self._sender.stream_type[self._completion_type],
        )


def _move_sampling_to_extra_body(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return `arguments` with the sampling keys, which the SDK rejects, in `extra_body`."""
    sampling = {name: arguments.pop(name) for name in SAMPLING_KEYS if name in arguments}
    return arguments | {"extra_body": sampling | dict(arguments.get("extra_body") or {})}
