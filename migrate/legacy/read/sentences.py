"""Classify the sentences of a text or a section, outside the reading of a whole source."""

from migrate.legacy.classify.layout import Block, Layout
from migrate.legacy.classify.liveness import PromptSection, Section, classify_sections
from migrate.legacy.classify.sentences import Sentence, SentenceClass, classify_layout
from migrate.legacy.classify.skeletons import is_skeleton
from migrate.legacy.parse.nodes import CallsTag, Definition, Skeleton
from migrate.legacy.parse.scanner import scan
from migrate.legacy.parse.stored_source import StoredSource
from migrate.legacy.read.tool_table import ToolTable
from migrate.legacy.strip.blocks import build_layout
from migrate.legacy.values.signatures import find_no_signature
from migrate.text.edits import Range
lazy from migrate.legacy.parse.elements.skeletons import create_skeleton


def classify_sentences(text: str) -> list[Sentence]:
    """Return the sentences outside the blocks of `text`, classified as in a system prompt."""
    source = StoredSource(text, escaped=False, is_document=False)
    section = Section(source, "system", 0, len(text), scan(source, find_no_signature))
    [part] = classify_sections([section], ())
    return classify_layout(read_layout(part), part.comments)


def find_removable_ranges(section: Section) -> tuple[list[Range], bool]:
    """Return the ranges that stripping removes from `section`, and whether one is a sentence."""
    [part] = classify_sections([section], ())
    if not any(isinstance(node, (Definition, Skeleton)) for node in part.live_nodes):
        return [], False
    layout = read_layout(part)
    sentences = [
        (sentence.start, sentence.end)
        for sentence in classify_layout(layout, part.comments)
        if sentence.sentence_class is SentenceClass.FORMAT
    ]
    blocks = [item[:2] for item in layout.items if isinstance(item, Block) and item.is_removed]
    return [*blocks, *sentences], bool(sentences)


def read_layout(part: PromptSection, table: ToolTable | None = None) -> Layout:
    """Return the layout of the section `part`, whose tools have their final names in `table`."""
    blocks = []
    for node in part.live_nodes:
        start, end, is_fenced = node.start, node.end, "fence" in node.quoted_by
        if isinstance(node, Definition):
            name = table.resolve_definition_name(node.tool) if table else node.tool.name
            blocks.append(Block(start, end, "definition", name, is_fenced=is_fenced))
        elif is_skeleton(node, table.find_signature if table else find_no_signature):
            text = part.section.source.text
            skeleton = node if isinstance(node, Skeleton) else create_skeleton(text, start, end)
            blocks.append(Block(start, end, "skeleton", "", skeleton.comment_ranges, is_fenced))
        elif table and isinstance(node, CallsTag) and "code" not in node.quoted_by:
            blocks.append(Block(start, end, "wrapper", is_fenced=is_fenced))
    return build_layout(part, blocks)
