"""An application that holds JSON Schema. Each version of the library runs it unchanged."""

import json

INSTRUCTIONS = "Du planst Aufgaben für ein Team. Lösche niemals eine Aufgabe ohne Rückfrage."
QUESTION = "Lege für Ida eine dringende Aufgabe zum Backup an."
PERSON = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
SCHEMAS = {
    "search_tasks": {
        "type": "object",
        "description": "Searches the open tasks.",
        "properties": {
            "query": {"type": "string", "description": "Words of the title. Case is ignored."},
            "limit": {"type": "integer", "minimum": 1, "description": "The most tasks to return."},
        },
        "required": ["query"],
    },
    "create_task": {
        "type": "object",
        "description": "Creates a task.",
        "properties": {
            "title": {"type": "string", "maxLength": 80, "description": "One line."},
            "priority": {"type": "string", "enum": ["low", "normal", "high"]},
            "labels": {"type": "array", "items": {"type": "string"}},
            "owner": {"$ref": "#/$defs/Person"},
            "due": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
        },
        "required": ["title", "priority"],
        "$defs": {"Person": PERSON},
    },
    "delete_task": {
        "type": "object",
        "description": "Deletes a task.",
        "properties": {"number": {"type": "integer"}},
        "required": ["number"],
    },
}


def run_tool(name, arguments):
    if name == "search_tasks":
        return f"No task matches {arguments['query']}."
    return json.dumps({"operation": name, "task": arguments}, sort_keys=True)
