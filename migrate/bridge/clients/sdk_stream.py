"""Translate the events of the HTTP response that an SDK stream reads."""

import sys
from collections.abc import AsyncIterator, Iterator
from typing import Any

import anthropic

from migrate.bridge.clients.state import StreamedReply
from migrate.bridge.clients.write_queue import WriteQueue
from migrate.bridge.framing import AwsEventStream, create_framing
from migrate.bridge.translate.errors import BridgeError
from migrate.bridge.translate.reply.legacy_reply import catch_malformed_reply

_BODY_HEADERS = ("content-length", "content-encoding")


def get_http_library(value: object) -> Any:
    """Return the package that defines the type of `value`: httpx or httpx2."""
    return sys.modules[type(value).__module__.partition(".")[0]]


def create_stream_type(stream_type: Any, reply: StreamedReply, writes: WriteQueue) -> Any:
    """Return a subclass of `stream_type` that reads its response through `reply`."""

    class BridgedStream(stream_type):  # type: ignore[misc]
        def __init__(self, *, response: Any, **kwargs: Any) -> None:
            super().__init__(response=_translate_response(response, reply, writes), **kwargs)

    return BridgedStream


def _translate_response(response: Any, reply: StreamedReply, writes: WriteQueue) -> Any:
    http = get_http_library(response)

    class Body(_TranslatedBody, http.SyncByteStream, http.AsyncByteStream):  # type: ignore[misc,name-defined]
        """A byte stream that passes httpx's `isinstance` checks."""

    headers = [header for header in response.headers.items() if header[0] not in _BODY_HEADERS]
    body = Body(response, reply, writes)
    return http.Response(
        response.status_code, headers=headers, stream=body, request=response.request
    )


class _TranslatedBody:
    """A sync or async response body that yields translated events in the same framing."""

    def __init__(self, response: Any, reply: StreamedReply, writes: WriteQueue) -> None:
        self._response, self._reply, self._writes = response, reply, writes
        self._connection_errors = (
            anthropic.APIConnectionError,
            get_http_library(response).TransportError,
        )
        content_type = response.headers.get("content-type", "")
        self._framing = create_framing(is_bedrock=AwsEventStream.content_type in content_type)

    def __iter__(self) -> Iterator[bytes]:
        with self._reply.suppress_after_stop_reason(*self._connection_errors):
            for data in self._response.iter_bytes():
                frames = b"".join(self._translate_frames(data))
                self._writes.flush()
                yield frames
        frames = self._encode_last_frames()
        self._writes.flush()
        yield frames

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._reply.suppress_after_stop_reason(*self._connection_errors):
            async for data in self._response.aiter_bytes():
                frames = b"".join(self._translate_frames(data))
                await self._writes.flush_in_thread()
                yield frames
        frames = self._encode_last_frames()
        await self._writes.flush_in_thread()
        yield frames

    def close(self) -> None:
        self._response.close()

    async def aclose(self) -> None:
        await self._response.aclose()

    def _encode_last_frames(self) -> bytes:
        return b"".join(map(self._framing.encode, self._reply.close()))

    def _translate_frames(self, data: bytes) -> Iterator[bytes]:
        try:
            with catch_malformed_reply():
                for event in filter(None, map(self._framing.decode, self._framing.split(data))):
                    yield from map(self._framing.encode, self._reply.feed(event))
        except BridgeError as error:
            yield from map(self._framing.encode, self._reply.feed(error.build_body()))
