"""Skipping the irrelevant parts of a program loses no string, comment or finding."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrate.files.source import generic, python
from tests.lint.check_command import list_file_rules, run_check
from tests.support.builders import format_definition
from tests.support.command import write_files

DEFINITION = format_definition()
# Each is complete code, with a delimiter or a declaration in a misleading position.
STATEMENTS = [
    "const a = 1;",
    "const b = `\n}\nconst c = '/*';\n`;",
    'const d = "`";',
    'const e = "{" + "//";',
    "function f() {\nconst g = 1;\n}",
    "/*\n`;\nconst h = 1; */ const i = 2;",
    "// COMMENT `",
    "const j = 1; // COMMENT {",
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(["js", "ts", "go"]), *[st.lists(st.sampled_from(STATEMENTS))] * 2)
def test_definition_and_comments_are_found_among_declarations(extension, before, after):
    prompt = f"Example:\n}}\nconst x = 1;\n{DEFINITION}"
    source = "\n".join([*before, f"const P = `{prompt}`;", *after, ""])
    document = generic.read(source, f"app.{extension}")
    assert [(item.source, item.is_conditional) for item in document.excerpts] == [(prompt, False)]
    assert "COMMENT" not in document.code[0].source
    assert document.code[0].source.count("const i") == source.count("const i")


@pytest.mark.parametrize(
    "source",
    [
        'TAG = "function_calls"\n\ndef f():\n    send(f"<{TAG}>")',
        'OPEN = "<"\nALIAS = OPEN\n\ndef f():\n    send(ALIAS + "function_calls>")',
        'PARTS = ["<func", "tion_calls>"]\n\ndef f():\n    send("".join(PARTS))',
        'send("[function_calls>".replace("[", "<"))',
        'send("\\74function_calls>")',
        '@prompt("<function_calls>")\ndef f():\n    pass',
    ],
)
def test_computed_tag_is_found(source):
    assert [excerpt.source for excerpt in python.read(source).excerpts] == ["<function_calls>"]


def test_global_that_another_function_modifies_is_unknown():
    source = 'M = "claude-2.1"\ndef f():\n    client.messages.create(model=M, messages=m)\n'
    modifier = "def g():\n    global M\n    M = load()\n"
    assert [python.read(text).calls[0].model for text in (source, source + modifier)] == [
        "claude-2.1",
        None,
    ]


def test_alias_of_a_method_is_checked(tmp_path):
    source = 'send = client.messages.create\n\ndef f():\n    send(model="claude-2.1", messages=m)'
    write_files(tmp_path, {"app.py": source})
    assert list_file_rules(run_check(tmp_path)) == [("app.py", "retired-model")]
