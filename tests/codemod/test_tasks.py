"""The summary groups a program's manual changes by task."""

import re

from tests.support.builders import SKELETON, format_definition
from tests.support.command import run_cli_in_process as run
from tests.support.command import write_files
from tests.support.paths import ROOT

PROGRAM = f"""\
PROMPT = {SKELETON + format_definition()!r}
reply = client.completions.create(model="claude-2.1", stop_sequences=["</function_calls>"])
while reply.stop_reason == "stop_sequence":
    name = re.search("<tool_name>(.*)</tool_name>", text)[1]
    city = re.search("<city>(.*)</city>", text)[1]
    history += text + "</function_calls>"
    history += f"<function_results><result><tool_name>{{name}}</tool_name>"
"""


def parse_tasks(directory):
    """Return the location lines of each task in the summary for `directory`, by heading."""
    stderr = run("convert", ".", "--diff", cwd=directory).stderr
    tasks = re.findall(r"\d\. (.*) \(tool-migrate's docs/.*\n.*\n((?: {7}.*\n)+)", stderr)
    return {
        heading: [line.strip() for line in locations.splitlines()] for heading, locations in tasks
    }


def test_locations_are_grouped_by_task(tmp_path):
    assert parse_tasks(write_files(tmp_path, {"a.py": PROGRAM})) == {
        "Change the prompt": ["a.py:1: call instructions, a definition"],
        "Change the request": ["a.py:2: Text Completions, a retired model, a stop sequence"],
        "Replace the parser": ["a.py:4, 5: parsing calls, reading the reply"],
        "Send the results": ["a.py:7: building results"],
        "Change the loop": ["a.py:3, 6: the test for a call, adding the closing tag"],
    }


def test_each_task_has_its_recipe_in_the_guide(tmp_path):
    headings = re.findall(r"(?m)^#+ (.*)", (ROOT / "docs/migration.md").read_text("utf-8"))
    tasks = list(parse_tasks(write_files(tmp_path, {"a.py": PROGRAM})))
    assert [heading for heading in headings if heading in tasks] == tasks != []


def test_task_list_is_truncated(tmp_path):
    files = {f"{index:02}.py": 'a = text.split("<function_calls>")\n' * 30 for index in range(12)}
    locations = parse_tasks(write_files(tmp_path, files))["Replace the parser"]
    assert locations[0] == "00.py:1, 2, 3, 4, 5, 6, 7, 8 and 22 more: parsing calls"
    assert locations[10:] == ["and 2 more, which `--report json` lists"]
