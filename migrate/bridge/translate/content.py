"""Accessors for the content of a message, and for the legacy blocks in its text."""

from migrate.legacy import dialect
from migrate.legacy.parse.markup import Markup
from migrate.legacy.parse.nodes import Invocation, Node, Results
from migrate.legacy.parse.scanner import scan
from migrate.legacy.values.signatures import find_no_signature
from migrate.text.patterns import compile_lazily
lazy from migrate.native.wire import Content, ContentBlock

# Text Completions always stopped here, and reported it as the stop sequence of a complete turn.
END_OF_TURN = f"\n\n{dialect.MARKERS['user']}"
_DEFINITION_TAGS = dialect.DEFINITIONS | dialect.JSON_DEFINITION
_BLOCK_TAGS = dialect.BLOCKS | _DEFINITION_TAGS | dialect.RESULT | dialect.TEXT
_BLOCK_START = compile_lazily(rf"(?i)<{dialect.NAMESPACE}{_BLOCK_TAGS.pattern}\b")


def list_blocks(content: Content | None) -> list[ContentBlock]:
    """Return `content` as a new list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def list_texts(content: Content | None) -> list[str]:
    """Return the text of each text block in `content`."""
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content or () if block["type"] == "text"]


def join_text(content: Content | None) -> str:
    return "".join(list_texts(content))


def filter_calls(content: Content | None) -> list[ContentBlock]:
    return [block for block in list_blocks(content) if block["type"] == "tool_use"]


def may_contain_legacy_block(content: Content | None) -> bool:
    """Return whether `content` has the opening tag of a legacy block, without scanning it."""
    return any("<" in text and _BLOCK_START.search(text) for text in list_texts(content))


def scan_calls_and_results(text: str) -> list[Node]:
    """Return the calls and result blocks in `text`, except quoted and malformed ones."""
    nodes = scan(Markup(text), find_no_signature) if "<" in text else []
    return [node for node in nodes if isinstance(node, Invocation | Results) and not node.is_quoted]


def scan_calls(text: str) -> list[Invocation]:
    return [node for node in scan_calls_and_results(text) if isinstance(node, Invocation)]
