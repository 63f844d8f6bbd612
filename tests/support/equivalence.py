"""Normalizes a request, so that round trips can be compared."""

import json


def normalize_request(request):
    return {
        "system": _join_text(_get_blocks(request.get("system"))),
        "tools": [_normalize_tool(tool) for tool in request.get("tools", [])],
        "messages": _flatten_messages(request.get("messages", [])),
    }


def _serialize_value(value):
    """Serialize `value` so that `True` differs from `1`, but `1.0` equals it."""
    return json.dumps(json.loads(json.dumps(value), parse_float=_parse_number), sort_keys=True)


def _parse_number(literal):
    number = float(literal)
    return int(number) if number.is_integer() else number


def _get_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _join_text(blocks):
    return "\n\n".join(block["text"].strip() for block in blocks if block["text"].strip())


def _normalize_description(schema):
    if isinstance(schema, dict) and isinstance(schema.get("description"), str):
        schema = {**schema, "description": schema["description"].strip()}
        return {key: value for key, value in schema.items() if (key, value) != ("description", "")}
    return schema


def _normalize_tool(tool):
    schema = _normalize_description(dict(tool["input_schema"]))
    schema["properties"] = {
        k: _normalize_description(v) for k, v in schema.get("properties", {}).items()
    }
    schema["required"] = sorted(schema.get("required", []))
    return tool["name"], tool.get("description", "").strip(), _serialize_value(schema)


def _flatten_messages(messages):
    rows, positions = [], {}
    for message in messages:
        role, blocks = message["role"], _get_blocks(message["content"])
        results = [block for block in blocks if block["type"] == "tool_result"]
        rows += sorted(_normalize_result(result, positions) for result in results)
        for block in blocks:
            if block["type"] == "tool_use":
                positions[block["id"]] = len(rows)
                rows.append((role, "call", block["name"], _serialize_value(block["input"])))
            elif block["type"] not in ("text", "tool_result"):
                rows.append((role, "other", _serialize_value(block)))
            elif block["type"] == "text" and block["text"].strip():
                previous_text = (
                    [{"text": rows.pop()[2]}] if rows and rows[-1][:2] == (role, "text") else []
                )
                rows.append((role, "text", _join_text([*previous_text, block])))
    return rows


def _normalize_result(block, positions):
    output = "\n\n".join(part["text"] for part in _get_blocks(block.get("content")))
    position = positions[block["tool_use_id"]] if positions else 0  # Results may stand alone.
    return "user", "result", position, bool(block.get("is_error")), output
