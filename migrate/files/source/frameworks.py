"""Framework APIs that use the XML tool format, and their native replacements."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from migrate.files.discovery.prefilter import Keyword, Prefilter
from migrate.text.patterns import compile_lazily


class FrameworkApi(NamedTuple):
    """Identifiers that match only in a file that also contains `package`, in any letter case."""

    package: str
    names: tuple[str, ...]
    replacement: str
    depends_on_version: bool = False


_BIND_TOOLS = "ChatAnthropic with bind_tools() or with_structured_output()"
_APIS = (
    FrameworkApi("", ("ChatAnthropicTools",), _BIND_TOOLS),
    FrameworkApi("langchain", ("AnthropicFunctions",), _BIND_TOOLS),
    FrameworkApi(
        "langchain",
        ("XMLAgent", "XMLAgentOutputParser", "create_xml_agent"),
        "create_tool_calling_agent() or create_agent() with ChatAnthropic",
    ),
    FrameworkApi(
        "langchain",
        ("createXmlAgent",),
        "createToolCallingAgent() or createAgent() with ChatAnthropic",
    ),
    FrameworkApi("", ("set_system_prompt_with_tools",), "ChatBedrockConverse with bind_tools()"),
    FrameworkApi(
        "",
        ("LangChain.Providers.Anthropic.Tools",),
        "the native tools of a current Anthropic provider",
    ),
    FrameworkApi(
        "instructor",
        ("Mode.ANTHROPIC_XML", "instructor.anthropic_utils"),
        "a current instructor with from_anthropic() and its tools mode",
    ),
    FrameworkApi("litellm", ("construct_tool_use_system_prompt",), "completion() with tools="),
    FrameworkApi(
        "mirascope",
        ("AnthropicTool", "AnthropicExtractor"),
        "a current Mirascope, with tools= or response_model=",
        depends_on_version=True,
    ),
)
_API_BY_NAME = {name: api for api in _APIS for name in api.names}

FRAMEWORK_PREFILTER = Prefilter(map(Keyword, _API_BY_NAME))

_API_NAME = compile_lazily(rf"""(?<![\w"'`])(?:{"|".join(map(re.escape, _API_BY_NAME))})\b""")
# An import before the name, or expression syntax around it, distinguishes code from prose.
_CODE_BEFORE = compile_lazily(
    r"(?:^[ \t]*(?:import|from|export|using|use)\b[^\n\"'`]*|\b(?:new|extends)\s+[\w.]*"
    r"|[=({\[][ \t]*[\w.]*)\Z",
    re.MULTILINE,
)
_CODE_AFTER = compile_lazily(r"\(|\.\w|[ \t]*\}|(?: as \w+)?,[ \t\r]*\n")
_MAX_CONTEXT_LENGTH = 200


def find_framework_uses(code: str) -> Iterator[tuple[re.Match[str], FrameworkApi]]:
    """Yield each name in `code` that belongs to a framework's XML tool use, with its entry."""
    if not FRAMEWORK_PREFILTER.matches_text(code):
        return
    lower_case_code = code.lower()
    packages = {api.package for api in _APIS if api.package in lower_case_code}
    for name in _API_NAME.finditer(code):
        api, start = _API_BY_NAME[name[0]], name.start()
        is_code = _CODE_AFTER.match(code, name.end()) or _CODE_BEFORE.search(
            code, max(0, start - _MAX_CONTEXT_LENGTH), start
        )
        if is_code and api.package in packages:
            yield name, api
