"""A rewrite on the stream helper of the asynchronous SDK client."""

import asyncio

import anthropic
from native_settings import SETTINGS
from weather import FUNCTIONS, QUESTION


def run_call(call):
    output = FUNCTIONS[call.name](**call.input)
    return {"type": "tool_result", "tool_use_id": call.id, "content": output}


async def main():
    messages = [{"role": "user", "content": QUESTION}]
    async with anthropic.AsyncAnthropic() as client:
        while True:
            async with client.messages.stream(messages=messages, **SETTINGS) as stream:
                async for text in stream.text_stream:
                    print(text, end="", flush=True)
                reply = await stream.get_final_message()
            print()
            calls = [block for block in reply.content if block.type == "tool_use"]
            if reply.stop_reason != "tool_use":
                return
            messages.append({"role": "assistant", "content": reply.content})
            messages.append({"role": "user", "content": [run_call(call) for call in calls]})


asyncio.run(main())
