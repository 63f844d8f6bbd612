from policies import FUNCTIONS


def define_tool(name, description, *parameters):
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": parameters}
    return {"name": name, "description": description, "input_schema": schema}


def run_call(call):
    output = FUNCTIONS[call["name"]](**call["input"])
    return {"type": "tool_result", "tool_use_id": call["id"], "content": output}


MODEL = "eu.anthropic.claude-sonnet-5-6"
SETTINGS = {
    "anthropic_version": "bedrock-2023-05-31",
    "system": "You handle insurance claims. Do not promise a payment.",
    "max_tokens": 8000,
    "tools": [
        define_tool("get_policy", "Returns what a policy covers.", "number"),
        define_tool("open_claim", "Opens a claim.", "number", "damage"),
    ],
}
