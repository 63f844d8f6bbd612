"""Tests of the extraction of strings, prompts, builder tools and calls from Python."""

import json
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrate.files.source import python
from tests.support.builders import parametrize_cases
from tests.support.command import run_cli_in_process as run
from tests.support.command import write_files

HEAD = "<tool_description><tool_name>f</tool_name><description>"
TAIL = "</description></tool_description>"
TOOLS = f'TOOLS = "{HEAD}A tool.{TAIL}"\n'


def expand_tags(source):
    """Replace « and » in `source` with the tags around a description."""
    return source.replace("«", HEAD).replace("»", TAIL)


def extract_sources(source):
    return [item.source for item in python.read(expand_tags(source)).excerpts]


@parametrize_cases(
    "source",
    {
        "replace": 'P = "«a X b X»".replace("X", "y")',
        "replace with a count": 'P = "«a X b X»".replace("X", "y", 1).replace(" ", "")',
        "replace through a name": 'T = "«X»"\nP = T.strip().replace("X", "y")',
        "replace in place": 'P = "«X»"\nP = P.replace("X", "y")\nprint(P)',
        "format": 'T = "«{0} {{a}} {b}»"\nB = "z"\nP = T.format(1, b=B)',
        "per cent": 'P = "«%s is %d%%»" % ("it", 5)',
        "per cent by name": 'P = "«%(a)s»" % {"a": "b"}',
        "f-string of constants": 'UNIT = "m"\nN = 2\nP = f"«{N} {UNIT} {{x}}»"',
        "join": 'P = " ".join(["«a", "b»"])',
        "join of a named list": 'LINES = ["«a", "b»"]\nP = " ".join(LINES)',
        "lower": 'P = "«A»".lower()',
        "bytes": r'P = b"«\xc3\xa9\d»".decode()',
        "added line by line": 'P = "«a"\nP += "b"\nP += "c»"',
        "dedent": 'from textwrap import dedent\nP = dedent("""\n    «a\n      b»""")',
        "cleandoc": 'import inspect\nP = inspect.cleandoc("""«a\n    b\n      c»\n    """)',
        "invalid escapes": r'P = "«\d \\d \\\d \x0e»" r"\d\\"; B = b"\u"',
    },
)
def test_a_string_has_the_value_that_python_gives_it(source):
    variables = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(expand_tags(source), variables)
    assert extract_sources(source) == [variables["P"]]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("\\\\dnx0784 {}é'", max_size=8), st.sampled_from(["", "r", "u"]))
def test_no_escape_warns_or_changes_its_meaning(body, prefix):
    literal = f'{prefix}"«{body} »"'
    with warnings.catch_warnings(record=True) as python_warnings:
        warnings.simplefilter("always")
        try:
            expected = [eval(expand_tags(literal))]
        except SyntaxError:
            expected = []
    with warnings.catch_warnings(record=True) as reader_warnings:
        warnings.simplefilter("always")
        texts = extract_sources(f"P = {literal}")
    is_past_octal = any("octal" in str(item.message) for item in python_warnings)
    assert (reader_warnings, is_past_octal or texts == expected) == ([], True)


def test_a_number_before_a_keyword_gives_no_warning(recwarn):
    assert (extract_sources('P = "«a»" if 1else ""'), recwarn.list) == ([expand_tags("«a»")], [])


@parametrize_cases(
    "source",
    {
        "a parameter": 'X = "a"\ndef f(X):\n    return f"«{X}»"',
        "set in a branch": 'X = "a"\nif c:\n    X = "b"\nP = f"«{X}»"',
        "set later in a loop": 'X = "a"\nwhile c:\n    P = f"«{X}»"\n    X = "b"',
        "set by a function": 'X = "a"\ndef f():\n    global X\n    X = "b"\nP = f"«{X}»"',
        "set twice, read in a function": 'X = "a"\ndef f():\n    return f"«{X}»"\nX = "b"',
        "a class attribute": 'class A:\n    X = "a"\n    def f(self):\n        return f"«{X}»"',
        "imported again": 'X = "a"\nfrom settings import X\nP = f"«{X}»"',
    },
)
def test_a_name_that_may_have_another_value_stays_a_placeholder(source):
    assert extract_sources(source) == [expand_tags("«{X}»")]


def test_a_string_of_json_is_read_as_json():
    assert extract_sources(r"""BODY = '{"system": "«a\\tb»"}'""") == [expand_tags("«a\tb»")]


def test_a_few_lines_cant_describe_a_huge_string():
    doubling = "".join(f"A{n + 1} = A{n} + A{n}\n" for n in range(60))
    [text] = extract_sources(f'A0 = "x"\n{doubling}P = "«X»".replace("X", A60)')
    assert len(text) < 2_000_000


@parametrize_cases(
    "source, system",
    {
        "one literal": (f'P = "Be brief.\\n{HEAD}A tool.{TAIL}"', "Be brief."),
        "joined": (f'{TOOLS}P = "Be brief.\\n" + TOOLS', "Be brief."),
        "an f-string": (f'{TOOLS}RULE = "Be brief."\nP = f"{{RULE}}\\n{{TOOLS}}"', "Be brief."),
        "added to": (f'{TOOLS}TOOLS += "\\nBe brief."\nprint(TOOLS)', "Be brief."),
        "sent": (f'{TOOLS}def f():\n    ask(system="Be brief.\\n" + TOOLS)', "Be brief."),
        "a part is imported": (f"{TOOLS}from rules import RULES\nP = RULES + TOOLS", None),
        "a part is an argument": (f'{TOOLS}def f(a):\n    ask(system=f"{{a}}{{TOOLS}}")', None),
        "added to in a branch": (f'{TOOLS}if strict:\n    TOOLS += "Be brief."', None),
        "passed to a function": (f"{TOOLS}P = with_rules(TOOLS)", None),
        "two prompts": (f'{TOOLS}A = "Be brief.\\n" + TOOLS\nB = "Be kind.\\n" + TOOLS', None),
    },
)
def test_a_prompt_is_printed_only_when_all_of_it_is_known(tmp_path, source, system):
    result = run("convert", "a.py", cwd=write_files(tmp_path, {"a.py": source}))
    assert (result.json.get("system"), len(result.json["tools"])) == (system, 1)
    assert ("[partial-prompt]" in result.stderr) == (system is None)


def test_the_parts_of_one_prompt_are_not_taken_for_several(tmp_path):
    other = TOOLS.replace(">f<", ">g<").replace("TOOLS", "MORE")
    write_files(tmp_path, {"one.py": f"{TOOLS}{other}P = TOOLS + MORE", "two.py": TOOLS + other})
    output = {
        name: run("convert", name, "--diff", cwd=tmp_path).stderr for name in ("one.py", "two.py")
    }
    assert ("had only" in output["one.py"], "had only" in output["two.py"]) == (False, True)


PARAMETERS = '[{"name": "v", "type": "int"}]'
EXPECTED_TOOL = {"name": "f", "description": "A tool.", "parameters": json.loads(PARAMETERS)}
LEGACY_IMPORT = "from tool_use_package.tools.base_tool import BaseTool\n"


@parametrize_cases(
    "source",
    {
        "by position": f'T("f", "A tool.", {PARAMETERS})',
        "by keyword": f'T(parameters={PARAMETERS}, description="A tool.", name="f")',
        "in a dict": f'T = {{"name": "f", "description": "A " "tool.", "parameters": {PARAMETERS}}}',
        "through names": f'N = "f"\nD = "A tool."\nP = {PARAMETERS}\nT(N, D, P, database)',
        "in another order": f"def b(description, name, parameters): ...\n"
        f'b("A tool.", "f", {PARAMETERS})',
        "under other names": f'b(id="f", about="A tool.", inputs={PARAMETERS})',
        "to the base class": "class T(BaseTool):\n  def __init__(self):\n"
        f'    name = "f"\n    super().__init__(name, "A tool.", {PARAMETERS})',
        "class attributes": f'class T:\n  name = "f"\n  description = "A tool."\n'
        f"  parameters = {PARAMETERS}",
        "instance attributes": 'class T:\n  def __init__(self):\n    self.name = "f"\n'
        f'    self.description = "A tool."\n    self.parameters = {PARAMETERS}',
        "a sum of lists": f'COMMON = []\nT("f", "A tool.", COMMON + {PARAMETERS})',
        "an unpacked list": f'COMMON = []\nT("f", "A tool.", [*COMMON, {PARAMETERS[1:]})',
        "parameters as calls": 'T("f", "A tool.", [Parameter(name="v", type=int)])',
    },
)
def test_literals_given_to_a_builder_are_a_tool(source):
    assert extract_sources(LEGACY_IMPORT + source) == [{"tools": [EXPECTED_TOOL]}]


def test_names_that_a_notebook_reuses_give_each_tool():
    tool = (
        'name = "{}"\ndescription = "A tool."\nparameters = {}\nT(name, description, parameters)\n'
    )
    source = LEGACY_IMPORT + tool.format("f", PARAMETERS) + tool.format("g", PARAMETERS)
    assert extract_sources(source) == [{"tools": [EXPECTED_TOOL, EXPECTED_TOOL | {"name": "g"}]}]


@parametrize_cases(
    "source, is_reported",
    {
        "no legacy use": (f'T("f", "A tool.", {PARAMETERS})', False),
        "a JSON Schema": (
            LEGACY_IMPORT
            + 'T = {"name": "f", "description": "A", "parameters": {"type": "object"}}',
            False,
        ),
        "another list": (LEGACY_IMPORT + 'log("f", "Two words.", [1, 2])', False),
        "appended to": (
            f'{LEGACY_IMPORT}P = {PARAMETERS}\nP.append(more)\nT(name="f", description="A", parameters=P)',
            True,
        ),
        "appended to, by position": (
            f'{LEGACY_IMPORT}P = {PARAMETERS}\nP.append(more)\nT("f", "A tool.", P)',
            True,
        ),
        "an empty list": (LEGACY_IMPORT + 'log("f", "Two words.", [])', False),
        "a subclass": (f'{LEGACY_IMPORT}class T(BaseTool): ...\nT("f", "A tool.", load())', True),
        "tuples": (f'{LEGACY_IMPORT}BaseTool("f", "A tool.", [("v", "int")])', True),
        "a computed name": (f'{LEGACY_IMPORT}T(name, "Adds.", {PARAMETERS})', False),
        "changed later": (
            LEGACY_IMPORT + 'T = {"name": "f", "description": "A", "parameters": []}\n'
            'T["parameters"].append(more)',
            True,
        ),
        "a computed description": (f'{LEGACY_IMPORT}T("f", f"Reads {{db}}.", {PARAMETERS})', True),
        "a description from a call": (f'{LEGACY_IMPORT}T("f", describe(), {PARAMETERS})', True),
    },
)
def test_other_literals_are_no_tool(source, is_reported):
    document = python.read(source)
    assert (document.excerpts, bool(document.problems)) == ([], is_reported)


@pytest.mark.parametrize("source", ['"""«a»"""', 'def f():\n    """«a»"""', "# «a\n# b»"])
def test_a_definition_in_a_comment_or_a_docstring_is_never_live(tmp_path, source):
    write_files(tmp_path, {"a.py": expand_tags(source)})
    write_result = run("convert", ".", "--write", "--allow-dirty", cwd=tmp_path)
    print_result = run("convert", "a.py", "--only", "tools", cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["a.py"]
    assert [tool["name"] for tool in print_result.json["tools"]] == ["f"]
    for output in (write_result.stderr, print_result.stderr, run("check", cwd=tmp_path).stdout):
        assert "[inactive-definition]" in output


REQUEST = "model='claude-2.1', max_tokens=5, messages=m"


@pytest.mark.parametrize(
    "source",
    [
        f"c.messages.with_raw_response.create({REQUEST})",
        f"c.messages.with_streaming_response.create({REQUEST})",
        f"c.beta.messages.tool_runner({REQUEST})",
        f"c.messages.batches.create(requests=[{{'custom_id': 'a', 'params': dict({REQUEST})}}])",
        f"asyncio.to_thread(c.messages.create, {REQUEST})",
        "functools.partial(c.messages.create, model='claude-2.1')",
        f"create = Anthropic().messages.create\ncreate({REQUEST})",
    ],
)
def test_an_indirect_sdk_call_is_found(source):
    assert [call.model for call in python.read(source).calls] == ["claude-2.1"]
