"""A rewrite on the SDK's tool runner, which derives the schema from the function."""

import sys

import anthropic


@anthropic.beta_tool
def convert_miles(miles: float) -> str:
    """Converts miles to kilometers.

    Args:
        miles: The distance.
    """
    return f"{miles * 1.609344:.2f}"


runner = anthropic.Anthropic().beta.messages.tool_runner(
    model="claude-sonnet-5-6",
    max_tokens=4096,
    tools=[convert_miles],
    messages=[{"role": "user", "content": "How long is a race of 26.2 miles in kilometers?"}],
)
for reply in runner:
    if reply.stop_reason == "max_tokens":
        sys.exit("The reply was truncated.")
print("".join(block.text for block in reply.content if block.type == "text"))
