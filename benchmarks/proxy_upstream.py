"""The proxy benchmark's upstream: a scripted server with no delay, which is no model.

It answers with the last word of the request's first message, in prose and in a call, so that each
reply can be told from every other. It prints its URL.
"""

import asyncio
import json
from typing import Any

from aiohttp import web

from tests.support.upstream import MODEL, build_message, iter_events, make_call_reply

TOOL = "tool_0"
ARGUMENT = "city"
PAUSED_WORD = "paused"  # A stream for a word that starts so waits after its first text.
_SECONDS_PAUSED = 1.0


async def _handle_request(request: web.BaseRequest) -> web.StreamResponse:
    if request.method == "GET":
        model = {"id": MODEL, "type": "model", "object": "model", "display_name": MODEL}
        return web.json_response({"data": [model], "has_more": False})
    body = json.loads(await request.content.read())
    content = body["messages"][0]["content"]
    word = (content if isinstance(content, str) else content[0]["text"]).rpartition(" ")[2]
    message = build_message(make_call_reply(TOOL, {ARGUMENT: word}, text=f"Finding {word}."))
    if not body.get("stream"):
        return web.json_response(message)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    frames = [_encode_frame(event) for event in iter_events(message, size=50)]
    first_word = next(index for index, frame in enumerate(frames) if b"text_delta" in frame) + 1
    await response.write(b"".join(frames[:first_word]))
    await asyncio.sleep(_SECONDS_PAUSED if word.startswith(PAUSED_WORD) else 0.002)
    await response.write(b"".join(frames[first_word:]))
    return response


def _encode_frame(event: dict[str, Any]) -> bytes:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


async def _serve() -> None:
    runner = web.ServerRunner(web.Server(_handle_request, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve())
