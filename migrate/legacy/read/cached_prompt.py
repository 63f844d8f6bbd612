"""Read a system text once for all the conversations that share it."""

from collections.abc import Callable, Hashable, Sequence

from migrate.legacy.classify.liveness import PromptSection, Section
from migrate.legacy.read.options import ReadOptions
from migrate.legacy.read.prompt import read_section
from migrate.legacy.read.prompt_types import Prompt


def is_system_cacheable(opening: Sequence[Section], options: ReadOptions) -> bool:
    """Return whether neither the turns `opening` nor `options` add to the system text's tools."""
    if not options.cache or options.supplied_tools:
        return False
    return not any(section.nodes or section.role == "system" for section in opening)


def read_cached_prompt(
    system_key: Hashable,
    character_count: int,
    read_system: Callable[[], Prompt],
    opening: Sequence[PromptSection],
    options: ReadOptions,
) -> Prompt:
    """Return the result of `read_system`, followed by the sections of the turns `opening`.

    The system text has `character_count` characters, and is cached under `system_key`.
    """
    key, cache = (system_key, options._replace(cache=None, supplied_tools=())), options.cache
    if (prompt := cache.system_prompts.get(key) if cache else None) is None:
        prompt = read_system()
        if cache:
            cache.system_prompts.put(key, prompt, character_count)
    questions = (read_section(part, prompt.context) for part in opening)
    return prompt._replace(sections=(*prompt.sections, *questions))
