CITY = {"type": "string", "description": "Defaults to Oslo."}
SETTINGS = {
    "model": "claude-sonnet-5-6",
    "max_tokens": 16000,
    "system": "You are a weather presenter. Use the 24-hour clock.",
    "tools": [
        {
            "name": "get_forecast",
            "description": "Returns today's forecast.",
            "input_schema": {"type": "object", "properties": {"city": CITY}},
        },
        {
            "name": "get_time",
            "description": "Returns the local time.",
            "input_schema": {"type": "object", "properties": {}},
        },
    ],
}
