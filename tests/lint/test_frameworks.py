"""A framework's class for the XML format is reported, in any language."""

import pytest

from tests.lint.check_command import run_check
from tests.support.command import write_files

LEGACY = "legacy-framework"


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("a.py", "from x import ChatAnthropicTools\nM = 'claude-2.1'", [LEGACY, "retired-model"]),
        ("a.py", "from langchain.agents import (\n    create_xml_agent,\n)", [LEGACY]),
        ("a.py", "c = instructor.patch(c, mode=instructor.Mode.ANTHROPIC_XML)", [LEGACY]),
        ("a.py", "from mirascope.anthropic import AnthropicTool", ["old-framework"]),
        ("a.ts", 'import { AnthropicFunctions } from "langchain/experimental";', [LEGACY]),
        ("a.js", 'const { createXmlAgent } = require("langchain/agents");', [LEGACY]),
        ("a.js", 'new ChatAnthropicTools(\n{model: "claude-2"})', [LEGACY, "retired-model"]),
        ("a.cs", "using LangChain.Providers.Anthropic.Tools;", [LEGACY]),
        ("a.coffee", "m = new ChatAnthropicTools", [LEGACY]),
        ("a.py", "x = 1  # ChatAnthropicTools(model='claude-2.1')", []),
        ("a.py", '"""Was ChatAnthropicTools(model)."""', []),
        ("a.js", 'f(); /* new ChatAnthropicTools() */ log("ChatAnthropicTools is gone")', []),
        ("a.java", "Agent a = new XMLAgent();", []),
        ("a.py", "c = instructor.from_anthropic(c, mode=Mode.ANTHROPIC_TOOLS)", []),
    ],
)
def test_framework_class_is_reported(tmp_path, name, source, expected):
    findings = run_check(write_files(tmp_path, {name: source}), ".").json
    assert [finding["rule"] for finding in findings] == expected
