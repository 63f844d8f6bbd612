"""Operations on the last turn of a message list."""

from migrate.bridge.translate.content import join_text, list_blocks
from migrate.bridge.translate.request.turns import normalize_messages
from migrate.native.wire import Content, Message
from migrate.text.patterns import compile_lazily

_INCOMPLETE_SUFFIX = compile_lazily(r"""(?:<[^\W\d][^<>]*>|[{\[(:,]|```\w+|[{:]\s*")\s*\Z""")


def append_user_content(messages: list[Message], content: Content) -> list[Message]:
    """Return `messages` with `content` as a user turn, merged into the last if it is one."""
    message = Message(role="user", content=content)
    if not messages or messages[-1]["role"] != "user":
        return [*messages, message]
    *history, last = messages
    if isinstance(last["content"], str) and isinstance(content, str):
        # A prompt and its question are paragraphs of one text, not separate blocks.
        return [*history, {"role": "user", "content": f"{last['content']}\n\n{content}"}]
    return [*history, *normalize_messages([last, message])]


def ends_in_prefill(messages: list[Message]) -> bool:
    """Return whether `messages` end in a syntactically incomplete assistant turn."""
    if not messages or messages[-1]["role"] != "assistant":
        return False
    blocks = list_blocks(messages[-1]["content"])
    is_text = all(block["type"] == "text" for block in blocks)
    return is_text and bool(_INCOMPLETE_SUFFIX.search(join_text(blocks)[-200:]))
