"""Template syntax that makes a definition conditional, and prose that only resembles it."""

import migrate
from tests.support.builders import format_definition, parametrize_cases

LIVE, OTHER = format_definition("live"), format_definition("other").replace("\n", "")


def list_tool_names(prompt):
    return [tool["name"] for tool in migrate.to_json(prompt).value.get("tools", ())]


@parametrize_cases(
    "before, after",
    {
        "Jinja line statement": ("# if admin\n", "\n# endif"),
        "another line prefix": ("%% for role in roles\r\n", "\r\n%% endfor\r"),
        "ytt": ("#@ if admin:\n", "\n#@ end"),
        "server-side include": ('<!--#if expr="$admin" -->\n', "\n<!--#endif -->"),
        "T4": ("<# if (admin) { #>\n", "\n<# } #>"),
        "AsciiDoc": ("ifdef::admin[]\n", "\nendif::admin[]"),
        "m4": ("ifdef(`ADMIN', `\n", "\n')"),
        "Hugo": ("{{< if admin >}}\n", "\n{{< /if >}}"),
        "merge conflict": ("<<<<<<< HEAD\n=======\n", "\n>>>>>>> admin"),
        "strikethrough": ("~~", "~~"),
        "Obsidian comment": ("%%\n", "\n%%"),
        "batch comment": ("REM ", ""),
    },
)
def test_hidden_definition_is_not_a_tool(before, after):
    assert list_tool_names(f"<tools>\n{LIVE}\n{before}{OTHER}{after}\n</tools>") == ["live"]


def test_child_template_renders_only_its_blocks():
    body = f"{{% block a %}}{{% block b %}}{{% endblock %}}\n{LIVE}\n{{% endblock %}}"
    assert list_tool_names(f"{{% extends 'base' %}}\n{OTHER}\n{body}\n{OTHER}\n") == ["live"]


@parametrize_cases(
    "before, after",
    {
        "globs": ("Edit only src/* files.", "Never edit */secrets."),
        "recursive globs": ("Edit only /**/*.py and src/** files.", "Never edit */secrets."),
        "heading": ("# if the user asks", "# end of the tools"),
        "list": ("- if asked, help\n- for refunds, ask", "- end"),
        "separator": ("=======", ">>>>>>> Be brief."),
    },
)
def test_prose_hides_no_definition(before, after):
    assert list_tool_names(f"{before}\n<tools>\n{LIVE}\n</tools>\n{after}") == ["live"]
