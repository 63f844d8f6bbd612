"""Extract the text of another vendor's request, so that its legacy use can be reported."""

from collections.abc import Iterator

from migrate.findings.positions import DataPath, JsonPath
from migrate.model import Conversation, Json, Text, Turn

_ROLES = {"assistant": "assistant", "model": "assistant", "system": "system", "developer": "system"}
_SYSTEM_KEYS = ("system", "systemInstruction", "system_instruction")
_STOP_SEQUENCE_PATHS = (
    ("stop",),
    ("inferenceConfig", "stopSequences"),
    ("generationConfig", "stopSequences"),
    ("generation_config", "stop_sequences"),
)


def read_prose(source: Json) -> Conversation:
    """Return a conversation with only the system text, turn text and `prompt` of `source`."""
    if isinstance(source, list):
        return Conversation(turns=tuple(_iter_turns(source, ())))
    system = tuple(text for key in _SYSTEM_KEYS for text in _iter_texts(source.get(key), (key,)))
    turns = tuple(
        turn for key in ("messages", "contents") for turn in _iter_turns(source.get(key), (key,))
    )
    return Conversation(system, (), turns, {"prompt": source.get("prompt")})


def iter_stop_sequences(source: Json) -> Iterator[tuple[DataPath, Json]]:
    for path in _STOP_SEQUENCE_PATHS:
        value = source
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, list):
            yield from ((DataPath((*path, index)), stop) for index, stop in enumerate(value))
        elif value is not None:
            yield DataPath(path), value


def _iter_turns(messages: Json, path: JsonPath) -> Iterator[Turn]:
    for index, message in enumerate(messages if isinstance(messages, list) else ()):
        if isinstance(message, dict):
            role, turn_path = _ROLES.get(str(message.get("role")), "user"), (*path, index)
            yield Turn(role, tuple(_iter_texts(message, turn_path)), span=DataPath(turn_path))


def _iter_texts(value: Json, path: JsonPath) -> Iterator[Text]:
    if isinstance(value, str):
        yield Text(value, span=DataPath(path))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _iter_texts(item, (*path, index))
    elif isinstance(value, dict):
        for key in ("content", "parts", "text"):
            yield from _iter_texts(value.get(key), (*path, key))
