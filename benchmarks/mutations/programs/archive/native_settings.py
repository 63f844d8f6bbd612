SEARCH = {"words": {"type": "string"}, "year": {"type": "integer"}}
READ = {"identifier": {"type": "string"}}
SETTINGS = {
    "model": "claude-sonnet-5-6",
    "max_tokens": 4096,
    "system": "You are an archivist. Cite the identifier of each record.",
    "tools": [
        {
            "name": "search_catalog",
            "description": "Searches the catalog.",
            "input_schema": {"type": "object", "properties": SEARCH, "required": list(SEARCH)},
        },
        {
            "name": "read_record",
            "description": "Reads one record.",
            "input_schema": {"type": "object", "properties": READ, "required": list(READ)},
        },
    ],
}
