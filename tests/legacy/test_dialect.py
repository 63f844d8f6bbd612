"""A synonym is added in the dialect table only."""

import json
import subprocess
import sys

import migrate
from tests.support.builders import (
    format_calls,
    format_definition,
    format_invoke,
    format_parameter,
    format_result,
    format_results,
)

SYNONYMS = {
    "function_calls": "actions",
    "invoke": "perform",
    "tool_name": "skill_name",
    "function_results": "outcomes",
    "stdout": "printed",
    "tool_description": "skill",
    "type": "kind",
}

# Patterns are built on import, so the changed table needs a process of its own.
PROGRAM = """
import importlib.util, json, sys
synonyms, transcript, blocks = json.load(sys.stdin)
spec = importlib.util.find_spec("migrate.legacy.dialect")
source = spec.loader.get_source(spec.name)
for tag, synonym in synonyms.items():
    source = source.replace(f'Tags("{tag}', f'Tags("{tag} {synonym}', 1)
sys.modules[spec.name] = dialect = importlib.util.module_from_spec(spec)
exec(source, vars(dialect))

import migrate
from migrate.files.discovery.prefilter import LEGACY
request = migrate.to_json(transcript).value
written = migrate.Toolset(request["tools"]).write_results([("act", block) for block in blocks])
print(json.dumps([request, [LEGACY.matches_text(block) for block in blocks], written]))
"""


def substitute_synonyms(text):
    for tag, synonym in SYNONYMS.items():
        text = text.replace(f"<{tag}>", f"<{synonym}>").replace(f"</{tag}>", f"</{synonym}>")
    return text


def test_a_synonym_reaches_the_scanner_the_prefilter_and_the_escapes():
    blocks = [
        format_definition(parameters=format_parameter("v", "int")),
        format_calls(format_invoke(v=7)),
        format_results(format_result()),
    ]
    transcript = "{}\n\nHuman: Go\n\nAssistant: {}\n{}".format(*blocks)
    program_input = [SYNONYMS, substitute_synonyms(transcript), [*map(substitute_synonyms, blocks)]]
    output = subprocess.check_output(
        [sys.executable, "-c", PROGRAM], input=json.dumps(program_input).encode()
    )
    request, prefilter_matches, serialized = json.loads(output)
    assert request == migrate.to_json(transcript).value
    assert prefilter_matches == [True] * 3
    assert serialized.count('<stdout json="true">') == 3
