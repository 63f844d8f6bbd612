"""Separates a text file's front matter, which is metadata, from its prompt."""

import re

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import Document, Excerpt, create_text_excerpt
from migrate.findings.positions import ROOT_PATH, get_start_offset, resolve_path
from migrate.model import Json, JsonObject
from migrate.text.edits import Edit
from migrate.text.patterns import compile_lazily
lazy from migrate.files.formats import yaml
lazy from migrate.files.formats.container import excerpts, toml
lazy from migrate.files.layout import Editor, StringEdits

# The first line that is no comment must be a key, or else the dashes are a horizontal rule.
_FRONT_MATTER = compile_lazily(
    r"(?:\s*+<!--(?s:.*?)-->)?+\s*+(?P<fence>---|\+\+\+)[ \t]*[\r\n]++"
    r"(?P<content>(?:\s*+#[^\r\n]*)*+\s*+(?:[\w$.\"'-]+[ \t]*[:=]|\[\w)[\s\S]*?[\r\n])"
    r"(?P=fence)[ \t]*(?:\r\n?|\n|\Z)"
)
_JSON_FRONT_MATTER = compile_lazily(r'\{[ \t\r]*\n\s*+"(?s:.*?)\n\}[ \t\r]*\n(?=\s*+\S)')
_PROMPT_KEY = compile_lazily(r"(?im)^[\w.-]*(?:prompt|system|instructions?)[ \t]*[:=]")
_LINE_CHARACTER = compile_lazily(r"[^\r\n]")


def read_with_front_matter(text: str, *, with_prose: bool) -> Document:
    """Parse `text` as a prompt after any front matter, or as a container if both have prompts."""
    front_matter = _FRONT_MATTER.match(text) or _JSON_FRONT_MATTER.match(text)
    if front_matter is None:
        return Document("prompt", text, [create_text_excerpt(text)])
    end = front_matter.end()
    body = Excerpt(text[end:], lambda span: end + get_start_offset(span))
    # Most front matter has only a title and a description, which are not migrated prompts.
    with_prose = with_prose and bool(front_matter.lastgroup and _PROMPT_KEY.search(front_matter[0]))
    if not (with_prose or LEGACY.matches_text(front_matter[0])):
        return Document("prompt", text, [body])
    if not front_matter.lastgroup:
        return Document("prompt", text, [create_text_excerpt(text)])
    metadata = _read_metadata(front_matter, with_prose=with_prose)
    if not metadata.excerpts:
        return Document("prompt", text, [body])
    body_key = "body" if "body" not in (metadata.data or ()) else "_body"
    body = body._replace(path=(body_key, "prompt"), embedded=metadata.editor is None)
    data = {**(metadata.data or {}), body_key: {"prompt": body.source}}
    editor = metadata.editor and _FrontMatterEditor(metadata.editor, body)
    return Document("container", text, [*metadata.excerpts, body], data, editor=editor)


def _read_metadata(front_matter: re.Match[str], *, with_prose: bool) -> Document:
    padded = _pad_content(front_matter)
    if front_matter["fence"] == "---":
        return yaml.read(padded, named=False, with_prose=with_prose)
    return excerpts.create_document(padded, toml.parse(padded), with_prose=with_prose)


def _pad_content(front_matter: re.Match[str]) -> str:
    """Return the content of `front_matter` after white space, so that offsets are the file's."""
    prefix = front_matter.string[: front_matter.start("content")]
    return _LINE_CHARACTER.sub(" ", prefix) + front_matter["content"]


class _FrontMatterEditor:
    """The `Editor` of front matter and the `body` after it, which is one more key of the data."""

    def __init__(self, metadata_editor: Editor, body: Excerpt) -> None:
        self.has_aliases = metadata_editor.has_aliases
        self._metadata_editor, self._body = metadata_editor, body

    def compute_edits(self, old: Json, new: Json, string_edits: StringEdits) -> list[Edit]:
        offset = self._body.locate(ROOT_PATH)
        body_edits = [
            Edit(start + offset, end + offset, text)
            for start, end, text in string_edits.get(self._body.path, ())
        ]
        old, new = self._remove_body(old), self._remove_body(new)
        return [*self._metadata_editor.compute_edits(old, new, string_edits), *body_edits]

    def verify_edited_text(self, edited: str, data: Json) -> bool:
        front_matter = _FRONT_MATTER.match(edited)
        return (
            front_matter is not None
            and edited[front_matter.end() :] == resolve_path(data, self._body.path)
            and self._metadata_editor.verify_edited_text(
                _pad_content(front_matter), self._remove_body(data)
            )
        )

    def _remove_body(self, data: JsonObject) -> JsonObject:
        return {key: value for key, value in data.items() if key != self._body.path[0]}
