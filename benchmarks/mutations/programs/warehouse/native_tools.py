from stock import FUNCTIONS

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
ITEM = {"type": "object", "properties": {"sku": STRING}, "required": ["sku"]}


def define_tool(name, description, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "input_schema": schema}


def run_call(call):
    output = FUNCTIONS[call["name"]](**call["input"])
    return {"type": "tool_result", "tool_use_id": call["id"], "content": output}


TOOLS = [
    define_tool("count_stock", "Counts the units of an article.", sku=STRING),
    define_tool(
        "reserve",
        "Reserves articles for an order.",
        order=STRING,
        items={"type": "array", "items": ITEM},
    ),
    define_tool("count_units", "Counts the units in full boxes.", boxes=INTEGER, box_size=INTEGER),
]
