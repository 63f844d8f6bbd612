"""Finds the prompts among the strings of a container, and builds its `Document`."""

from collections.abc import Iterator

from migrate.files.discovery.prefilter import LEGACY
from migrate.files.document import Document, Excerpt, create_text_excerpt
from migrate.files.formats.container.editor import ContainerEditor
from migrate.files.formats.container.model import Container
from migrate.files.formats.json import unwrap_nested_json
from migrate.files.formats.request_search import are_prompt_lines, join_lines
from migrate.files.source.comments import blank_ranges, iter_legacy_comments
from migrate.findings import InputError, quote
from migrate.findings.catalog import input_rules
from migrate.findings.positions import ROOT_PATH, JsonPath
from migrate.model import Json
from migrate.text.edits import Range, RangeIndex
from migrate.text.source_map import Locator


def create_document(text: str, container: Container, *, with_prose: bool) -> Document:
    """Return the document of `text`, with an excerpt for each legacy string of `container`.

    `with_prose` adds each string with a space.
    """
    search = _PromptSearch(container, with_prose=with_prose)
    prompts = search.iter_prompts(container.data, ())
    excerpts = [inner for outer in prompts for inner in unwrap_nested_json(outer)]
    code = blank_ranges(blank_ranges(text, search.prompt_ranges), container.comments)
    return Document(
        "container",
        text,
        excerpts,
        container.data,
        editor=ContainerEditor(text, container),
        code=[create_text_excerpt(code)],
        inactive=list(iter_legacy_comments(text, container.comments)),
        is_comment=RangeIndex(container.comments).covers,
    )


class _PromptSearch:
    """Traverses the data of `container`, and records the file's `prompt_ranges`."""

    def __init__(self, container: Container, *, with_prose: bool) -> None:
        self.prompt_ranges: list[Range] = []
        self._container, self._with_prose = container, with_prose

    def iter_prompts(self, value: Json, path: JsonPath) -> Iterator[Excerpt]:
        if isinstance(value, str):
            has_words = len(value.split(maxsplit=1)) > 1
            if (self._with_prose and has_words) or LEGACY.matches_text(value):
                locator = self._create_locator(value, path, is_prompt=has_words)
                # A single word is a setting for the program, such as a stop sequence.
                excerpt = create_text_excerpt(value).map_offsets(locator)
                yield excerpt._replace(path=path, embedded=not has_words)
        elif isinstance(value, list) and are_prompt_lines(value, with_prose=self._with_prose):
            lines = [
                (line, self._create_locator(line, (*path, index), is_prompt=True))
                for index, line in enumerate(value)
            ]
            yield join_lines(lines, path)
        elif isinstance(value, (dict, list)):
            for key, member in value.items() if isinstance(value, dict) else enumerate(value):
                yield from self.iter_prompts(member, (*path, key))

    def _create_locator(self, expected: str, path: JsonPath, *, is_prompt: bool) -> Locator:
        """Return the locator of the string at `path`, if it decodes as the parser's `expected`."""
        decode = self._container.decoders.get(path)
        if decode is None or (string := decode()).source.text != expected:
            cause = f"the string at {quote('.'.join(map(str, path)))} can't be mapped to its lines"
            remedy = "Move the prompt to a text file, and convert that."
            raise InputError([input_rules.UNREADABLE_FILE.create_problem(ROOT_PATH, cause, remedy)])
        if is_prompt:
            self.prompt_ranges += ((start, end) for start, end, _ in string.segments)
        return string.source.build_locator()
