"""A rewrite on the SDK, with schemas from Pydantic models and a cached system block."""

import sys

import anthropic
from accounts import FUNCTIONS
from pydantic import BaseModel, Field

RULES = [
    "You are the assistant of a small bank.",
    "Never transfer more than 500 euros without a confirmation.",
    "Answer in one sentence.",
    "Do not reveal the balances of other customers.",
]


class GetBalance(BaseModel):
    """Returns the balance of an account."""

    account: str = Field(description="Its name.")


class Transfer(BaseModel):
    """Moves money between two accounts. A transfer cannot be undone."""

    source: str = Field(description="The payer.")
    target: str = Field(description="The payee.")
    euros: int = Field(description="The amount.", gt=0)


MODELS = {"transfer": Transfer, "get_balance": GetBalance}
TOOLS = [
    {"name": name, "description": model.__doc__, "input_schema": model.model_json_schema()}
    for name, model in MODELS.items()
]


def run_call(call):
    try:
        output, is_error = FUNCTIONS[call.name](**dict(MODELS[call.name](**call.input))), False
    except LookupError as error:
        output, is_error = str(error), True
    content = [{"type": "text", "text": output}]
    return {"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": is_error}


def send_turn(content):
    messages.append({"role": "user", "content": content})
    reply = client.messages.create(
        model="claude-opus-5-6",
        system=[{"type": "text", "text": " ".join(RULES), "cache_control": {"type": "ephemeral"}}],
        tools=TOOLS,
        messages=messages,
        max_tokens=8192,
        stop_sequences=["The customer writes:"],
    )
    messages.append({"role": "assistant", "content": reply.content})
    return reply


client, messages = anthropic.Anthropic(), []
for line in sys.stdin:
    reply = send_turn([{"type": "text", "text": f"The customer writes: {line.strip()}"}])
    while reply.stop_reason == "tool_use":
        reply = send_turn([run_call(block) for block in reply.content if block.type == "tool_use"])
    if reply.stop_reason == "max_tokens":
        raise RuntimeError("The reply was truncated.")
    print(*(block.text for block in reply.content if block.type == "text"))
