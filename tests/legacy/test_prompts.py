"""The text that conversion removes from a prompt, and the text that it must preserve."""

import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

import migrate
from migrate.conversion import ReadOptions, read_source
from migrate.text.edits import apply_edits
from tests.support.builders import (
    ACT_DEFINITION,
    SKELETON,
    format_calls,
    format_definition,
    format_invoke,
    format_result,
    format_results,
    get_rule_names,
    make_tool,
    make_user_message,
    parametrize_cases,
)
from tests.support.command import run_cli_in_process, write_files

TOOLS = f"<tools>\n{ACT_DEFINITION}\n</tools>"
WIPE = format_definition("wipe")
CALL = format_calls(format_invoke(v=7))
AS_PROMPT = ReadOptions(read_as="prompt")
REVIEW_SENTENCE = "Call tools through your native tool interface, and never write a call as text."
CALL_AS_PROSE = "(The assistant uses the tool act, with v set to 7)"
PREAMBLE = (
    "In this environment you have access to a set of tools you can use to answer the user's "
    "question.",
    "You may call them like this:",
    "Here are the tools available:",
)


def convert_to_system_and_rules(prompt):
    conversion = migrate.to_json(prompt)
    return conversion.value.get("system", ""), get_rule_names(conversion.findings)


def convert_to_tool_names(source):
    return [native_tool["name"] for native_tool in migrate.to_json(source).value.get("tools", [])]


@parametrize_cases(
    "prompt, system",
    {
        "prose on both sides": (f"Sell.\n\n{TOOLS}\n\nBe {{NAME}}.", "Sell.\n\nBe {NAME}."),
        "stock sentences": (
            f"Sell.\n\n{PREAMBLE[0]}\n\n{PREAMBLE[1]}\n{SKELETON}\n\n{PREAMBLE[2]}\n{TOOLS}\n\nBe brief.",
            "Sell.\n\nBe brief.",
        ),
        "stock after a sentence": (f"Sell. {PREAMBLE[2]}\n{TOOLS}", "Sell."),
        "stock before a rule": (f"{PREAMBLE[0]} Ask first.\n{TOOLS}", "Ask first."),
        "Chinese stock": (f"你是客服。可用的工\n具如下：\n{TOOLS}", "你是客服。"),
        "Japanese stock": (
            f"駅員です。\n\n次のように呼び出せます：\n{SKELETON}\n{TOOLS}",
            "駅員です。",
        ),
        "a bare heading": (f"Sell.\n\n**Tools:**\n{TOOLS}", "Sell."),
        "an emptied section": (f"Sell.\n\n## Tools\n{TOOLS}\n\n## End", "Sell.\n\n## End"),
        "a section with more in it": (f"## Tools\n{TOOLS}\nAsk first.", "## Tools\nAsk first."),
        "a stock sentence with an extra clause": (
            f"You can use tools, but ask first.\n{TOOLS}",
            "You can use tools, but ask first.",
        ),
        "stock inside the user's paragraph": (
            f'Say "Sure. You have these tools. Have fun."\n{TOOLS}',
            'Say "Sure. You have these tools. Have fun."',
        ),
        "stock that begins a custom paragraph": (
            f"{TOOLS}\nThese tools are available. Others are not.",
            "These tools are available. Others are not.",
        ),
        "stock in an earlier paragraph": (
            f"You can use these tools.\n\nSell.\n{TOOLS}",
            "You can use these tools.\n\nSell.",
        ),
        "stock that leads into the user's list": (
            f"You have the following tools:\n- a hammer\n{TOOLS}",
            "You have the following tools:\n- a hammer",
        ),
        "prose in the wrapper": (
            f"Hi.\n<tools>\nAsk first.\n{ACT_DEFINITION}\n</tools>",
            "Hi.\nAsk first.",
        ),
        "between two fences": (f"```\na\n```\n{TOOLS}\n```\nb\n```", "```\na\n```\n```\nb\n```"),
        "a fenced skeleton": (f"Sell.\n\n```xml\n{SKELETON}\n```\n{TOOLS}", "Sell."),
        "a misspelled skeleton": (
            f"Sell.\n\n{SKELETON.replace('</$PARAMETER_NAME>', '<$PARAM_NAME>')}\n{TOOLS}",
            "Sell.",
        ),
        "a skeleton with a placeholder name": (
            f"Sell.\n\n{format_calls(format_invoke('name_of_tool', param1='value1'))}\n{TOOLS}",
            "Sell.",
        ),
        "separators between lists": (f"{TOOLS},{TOOLS}\n---\n{TOOLS}", ""),
        "a block between two rules": (f"A.\n\n---\n\n{TOOLS}\n\n---\n\nB.", "A.\n\n---\n\nB."),
        "a role label": (f"system:\n{PREAMBLE[2]}\n{TOOLS}\nSell.", "system:\nSell."),
        "a message element": (f"<system>\n{TOOLS}\n</system>", "<system>\n</system>"),
        "a wrapper with prose": (f"Hi.\n<s>\nSell.\n{TOOLS}\n</s>", "Hi.\n<s>\nSell.\n</s>"),
        "nested emptied sections": (
            f"Sell.\n\n## Tools\n### Tool call format\n{SKELETON}\n### Tool list\n{TOOLS}\n\n## End",
            "Sell.\n\n## End",
        ),
        "an underlined heading": (f"Sell.\n\nTools\n-----\n\n{TOOLS}", "Sell."),
        "stock as a list item": (f"- Sell.\n- {PREAMBLE[2]}\n{TOOLS}", "- Sell."),
        "stock between two rules": (f"Sell. {PREAMBLE[0]} Ask.\n{TOOLS}", "Sell. Ask."),
        "a well-known rule": (
            f"{PREAMBLE[0]}\n\nYou may call them like this. Only call one tool at a time:\n{SKELETON}\n{TOOLS}",
            "Only call one tool at a time.",
        ),
        "a tool set": (
            f"<tool_set><instructions>Sell.</instructions>{ACT_DEFINITION}</tool_set>",
            "Sell.",
        ),
        "a root element": (f"<p>\nSell.\n{TOOLS}\n</p>", "<p>\nSell.\n</p>"),
        "text right after": (f"Sell.\n{ACT_DEFINITION}Be brief.", "Sell.\nBe brief."),
        "markers in examples": (
            f"{TOOLS}\n<examples>\nHuman: a\nAssistant: b\n</examples>",
            "<examples>\nHuman: a\nAssistant: b\n</examples>",
        ),
        "markers in a fence": (
            f"{TOOLS}\n```\nHuman: a\nAssistant: b\n```",
            "```\nHuman: a\nAssistant: b\n```",
        ),
    },
)
def test_only_the_format_is_removed(prompt, system):
    assert convert_to_system_and_rules(prompt) == (system, [])
    assert migrate.to_json(prompt).value["tools"] == [make_tool(v="integer")]


@parametrize_cases(
    "prompt, system",
    {
        "a rule": (f"Verify first, then use:\n{TOOLS}", "Verify first, then use:\nact"),
        "German": (f"Benutze niemals diese\nTools:\n{TOOLS}", "Benutze niemals diese\nTools:\nact"),
        "a condition before stock words": (
            f"If they paid,\nYou have access to the following tools:\n{TOOLS}",
            "If they paid,\nYou have access to the following tools:\nact",
        ),
        "a rule above a stock sentence": (
            f"Admins only:\n{PREAMBLE[2]}\n{TOOLS}",
            "Admins only:\nact",
        ),
        "bold": (f"**请先确认：**\n\n{ACT_DEFINITION}\n{WIPE}", "**请先确认：**\n\nact, wipe"),
        "prose between": (f"Safe.\n{ACT_DEFINITION}\nRisky.\n{WIPE}", "Safe.\nact\nRisky.\nwipe"),
        "the user's emptied heading": (
            f"Hi.\n## Risky\n{TOOLS}\n## End",
            "Hi.\n## Risky\nact\n## End",
        ),
        "a heading that separates": (
            f"## Safe\n{ACT_DEFINITION}\n## Tools\n{WIPE}",
            "## Safe\nact",
        ),
        "a stock heading between lists": (
            f"{ACT_DEFINITION}\nAsk.\n## Tools\n{WIPE}",
            "act\nAsk.\n## Tools\nwipe",
        ),
        "a second list": (f"Ask first:\n{TOOLS}\n{PREAMBLE[2]}\n{WIPE}", "Ask first:\nact"),
        "two lists": (f"Ask first:\n{TOOLS},<tools>{WIPE}</tools>", "Ask first:\nact, wipe"),
        "inside a sentence": (f"Use {ACT_DEFINITION} sparingly.", "Use act sparingly."),
        "the user's wrapper": (f"Hi.\n<risky>\n{TOOLS}\n</risky>", "Hi.\n<risky>\nact\n</risky>"),
        "a wrapper with attributes": (
            f'Hi.\n<tools ask="yes">{ACT_DEFINITION}</tools>',
            'Hi.\n<tools ask="yes">act</tools>',
        ),
    },
)
def test_names_replace_definitions_that_prose_refers_to(prompt, system):
    assert convert_to_system_and_rules(prompt) == (system, [])


@parametrize_cases(
    "prompt, system",
    {
        "a colon": (
            f"Once paid, write:\n\n{SKELETON}\n\n{TOOLS}",
            f"Once paid, write:\n\n{REVIEW_SENTENCE}",
        ),
        "the same paragraph": (f"Nur XML.\n{SKELETON}\n\n{TOOLS}", f"Nur XML.\n{REVIEW_SENTENCE}"),
        "prose after it": (
            f"{SKELETON}\nNever JSON.\n\n{TOOLS}",
            f"{REVIEW_SENTENCE}\nNever JSON.",
        ),
        "a comment in a skeleton": (
            f"{SKELETON.replace('...', '<!-- in cents -->')}\n{TOOLS}\n\nSell.",
            f"{REVIEW_SENTENCE}\n<!-- in cents -->\n\nSell.",
        ),
        "prose in the skeleton's section": (
            f"Sell. {PREAMBLE[1]}\n{SKELETON}\n\nKeep to this format.\n\n{TOOLS}",
            f"Sell.\n\n{REVIEW_SENTENCE}\n\nKeep to this format.",
        ),
        "taught by example": (
            f"{TOOLS}\nReply like this:\n{CALL}\nto get\n{format_results(format_result())}",
            f"{REVIEW_SENTENCE}\nReply like this:\n{CALL_AS_PROSE}\nto get\n(The tool act returns: ok)",
        ),
    },
)
def test_prose_that_may_ask_for_xml_is_marked_for_review(prompt, system):
    expected_rules = ["syntax-in-prose", "unreviewed-prompt"]
    converted, rule_names = convert_to_system_and_rules(prompt)
    assert (converted, sorted(rule_names)) == (system, expected_rules)
    for migrated in (system, migrate.to_json(prompt).value):
        assert sorted(get_rule_names(migrate.check(migrated))) == expected_rules
    assert "unreviewed-prompt" in get_rule_names(migrate.check(textwrap.fill(system, 20)))
    assert migrate.check(system.replace(REVIEW_SENTENCE, "")) == []


@pytest.mark.parametrize("value", ['{{ order["id"] }}', "007", "it's", "[1,2]", "$id"])
def test_example_values_are_preserved_verbatim(value):
    system, _ = convert_to_system_and_rules(
        f"{SKELETON}\n{TOOLS}\n\nSo {format_calls(format_invoke(v=value))}"
    )
    assert system == f"So (The assistant uses the tool act, with v set to {value})"


@pytest.mark.parametrize(
    "instructions",
    [
        f"Call like this:\n{SKELETON}",
        f"Invoke a function as follows:\n{SKELETON}",
        f"To use a tool, output the following format:\n{SKELETON}",
        "To call a function, output <function_call>insert specific function</function_call>. "
        "You will receive a <function_result> in response to your call.",
    ],
)
def test_stock_instructions_are_removed(instructions):
    assert (
        migrate.to_json(f"{ACT_DEFINITION}\n\n{instructions}\n\nBe brief.").value["system"]
        == "Be brief."
    )


@pytest.mark.parametrize("name", ["function_name", "[tool name]", "name of the tool", "工具名称"])
def test_a_call_and_a_result_with_a_generic_name_are_skeletons(name):
    call = f"<invoke><tool_name>{name}</tool_name><parameters><p>v</p></parameters></invoke>"
    answer = f"<result><tool_name>{name}</tool_name><stdout>result goes here</stdout></result>"
    prompt = f"Hi.\n\n{ACT_DEFINITION}\n\n{format_calls(call)}\n\n<function_results>{answer}</function_results>"
    assert migrate.to_json(prompt).value["system"] == "Hi."


@pytest.mark.parametrize(
    "sentence",
    ["Stop after the invoke block.", "Fill the <parameters> tag.", "Wait for the stdout tag."],
)
def test_tag_mentions_without_markup_are_reported(sentence):
    assert convert_to_system_and_rules(f"{ACT_DEFINITION}\n\n{sentence}") == (
        sentence,
        ["syntax-in-prose"],
    )


def test_removed_sentences_are_reported():
    findings = migrate.to_json(f"Sell.\n{PREAMBLE[2]}\n{TOOLS}").findings
    assert [
        (finding.severity, finding.line, PREAMBLE[2] in finding.message) for finding in findings
    ] == [("note", 2, True)]


@parametrize_cases(
    "prose, expected_rules",
    {
        "a tag": ("Always close <function_calls> properly.", ["syntax-in-prose"]),
        "no brackets": ("Put it in an invoke\nelement.", ["syntax-in-prose"]),
        "Japanese": ("必ずfunction_callsで囲むこと。", ["syntax-in-prose"]),
        "the wrapper": ("See the <tools> tags above.", ["syntax-in-prose"]),
        "two sentences": ("Use <invoke> and <tool_name>. Use <invoke>.", ["syntax-in-prose"] * 2),
        "a verb": ("Invoke a tool, and log its tool_name.", []),
        "lower-case markers": ("human: Go\nassistant: Gone", ["doubtful-marker"]),
    },
)
def test_ambiguous_prose_is_kept_with_a_warning(prose, expected_rules):
    assert convert_to_system_and_rules(f"{TOOLS}\n\n{prose}") == (prose, expected_rules)


def test_prose_about_the_syntax_stays_reported_after_a_migration():
    request = {
        "system": "Use <invoke>.",
        "tools": [make_tool()],
        "messages": [make_user_message("And <invoke>?")],
    }
    assert [(finding.rule, finding.span.path) for finding in migrate.check(request)] == [
        ("syntax-in-prose", ("system",))
    ]


def test_an_unreadable_example_is_kept():
    example = "Say\n<invoke><tool_name>act</tool_name><parameters><v>\nand so on."
    system, rule_names = convert_to_system_and_rules(f"{TOOLS}\n{example}")
    assert (system, rule_names[0]) == (example, "unreadable-example")


def test_a_mention_of_a_renamed_tool_is_reported():
    findings = migrate.to_json(
        f"{format_definition('rail.find')}\n\nHi.\nTry rail.find first."
    ).findings
    assert [finding.line for finding in findings if finding.rule == "old-name-in-prose"] == [9]


INACTIVE_TEMPLATES = {
    "an example": "<good_example>\n{}\n</good_example>",
    "an HTML comment": "<!-- off\n{} -->",
    "a C comment": "/*\n{}\n*/",
    "Jinja": "{% if a %}{% block b %}x{% endblock %}1 --> 2\n{}\n{% endif %}",
    "MDX": "{admin && (\n{}\n)}",
    "an f-string's expression": "{'{}' if admin else ''}",
    "Jinja, the other branch": "{%- if a -%}\r\nx{% else %}{}{% endif -%}",
    "Jinja, an end in a string": '{% for a in b %}{{ "{% endfor %}" }}{}{% endfor %}',
    "Jinja, a captured block": "{% set spare %}{}{% endset %}",
    "Jinja, a comment": "{#- off\n{}\n-#}",
    "Jinja, never closed": "{% if a %}\n{}",
    "Liquid": "{% unless user.admin? %}{}{% endunless %}",
    "Liquid, a comment": "{% comment %}{}{% endcomment %}",
    "Handlebars": "{{#if a}}{{#each b}}x{{/each}}{}{{/if}}",
    "Handlebars, a comment": "{{!-- {} --}}",
    "Mustache": "{{^guest}}{}{{/guest}}",
    "Go": '{{- if .Admin }}{{ block "b" . }}x{{ end }}{}{{- end }}',
    "Go, a comment": "{{/* {} */}}",
    "ERB": "<% if a %><% b.each do |c| %>x<% end %>{}<% end %>",
    "ERB, a comment": "<%# off\n{}\n%>",
    "EJS": "<% if (a) { %>x<% } else { %>{}<% } %>",
    "EEx": "<%= if @admin do %>{}<% end %>",
    "Mako": "\n% if admin:\n{}\n% endif",
    "FreeMarker": "<#if admin>\n{}\n</#if>",
    "Velocity": "#if($admin)\n{}\n#end",
    "Velocity, in braces": "#{if}($a)x#{else}{}#{end}",
    "Velocity, closed in braces": "#foreach($a in $b)\n{}\n#{end}",
    "Velocity, a macro with a body": "#@wrap()\n{}\n#end",
    "Velocity, after a macro with a body": "#if($a)#@wrap()x#end\n{}\n#end",
    "Velocity, never closed": "#if (!$admin)\n{}",
    "Blade, never closed": "@unless($guest)\n{}",
    "Velocity, a comment": "#* {} *#",
    "Smarty": "{if $admin}{}{/if}",
    "Blade": "@if ($admin)\n{}\n@endif",
    "Razor": "@if (Model.Admin) {\n{}\n}",
    "PHP": "<?php if ($admin): ?>{}<?php endif; ?>",
    "JSP": '<c:if test="${admin}">{}</c:if>',
    "Terraform": "%{ if admin }{}%{ endif }",
    "Template Toolkit": "[% IF admin %]{}[% END %]",
    "a preprocessor": "#IF ADMIN\n{}\n#ENDIF",
    "Mustache with custom delimiters": "[[#admin]]{}[[/admin]]",
    "a condition in comments": "<!-- if admin -->{}<!-- endif -->",
    "a condition in an attribute": '<div th:if="admin">{}</div>',
    "Thymeleaf, a comparison": '<div th:if="${level < 3}">{}</div>',
    "Thymeleaf, a case": '<div th:switch="${role}"><p th:case="admin">{}</p></div>',
    "Thymeleaf, a role": '<div sec:authorize="isAuthenticated()">{}</div>',
    "Thymeleaf, a comment": "<!--/*-->\n{}\n<!--*/-->",
    "JSP, a tag library": '<shiro:hasRole name="admin">{}</shiro:hasRole>',
    "JSP, a comment": "<%-- {} --%>",
    "JSF": '<panel rendered="#{admin}">{}</panel>',
    "Vue": "<template v-else>{}</template>",
    "ColdFusion": "<cfif admin>{}</cfif>",
    "Mako, a function": '<%def name="spare()">\n{}\n</%def>',
    "Mako, a comment": "<%doc>{}</%doc>",
    "Razor, a condition on two lines": "@if (Model.Admin\n  && Model.Paid)\n{\n{}\n}",
    "Razor, a section": "@section Admin {\n{}\n}",
    "Razor, a code block": "@{ if (admin) {\n{}\n} }",
    "Razor, a comment": "@* {} *@",
    "Smarty, a loop": "{foreach $a as $b}{}{/foreach}",
    "Smarty, a comment": "{* {} *}",
    "FreeMarker, a list": "<#list roles as role>{}</#list>",
    "FreeMarker, a captured block": "<#assign spare>{}</#assign>",
    "Go, a definition": '{{define "spare"}}{}{{end}}',
    "Handlebars, a helper": '{{#ifEquals role "admin"}}{}{{/ifEquals}}',
    "Liquid, a case": "{% case role %}{% when 'admin' %}{}{% endcase %}",
    "a string in an expression": "${admin ? `{}` : ''}",
    "an example that is never closed": "<example>\n{}",
    "StringTemplate": "$if(admin)${}$endif$",
    "a flag in a sibling element": "<group>\n<enabled>false</enabled>\n{}\n</group>",
    "a status in a sibling element": "<group>{}<status> Archived </status></group>",
    "an element for disabled tools": "<disabled_tools>\n{}\n</disabled_tools>",
    "an element for deprecated tools": "<deprecated>{}</deprecated>",
}


@parametrize_cases("template", INACTIVE_TEMPLATES)
def test_a_tool_that_was_not_live_is_kept_as_text(template):
    kept = template.replace("{}", WIPE).strip()
    conversion = migrate.to_json(f"{ACT_DEFINITION}\n\nHi.\n{kept}")
    assert conversion.value == {
        "system": f"Hi.\n{kept}".replace("\r", ""),
        "tools": [make_tool(v="integer")],
    }
    assert get_rule_names(conversion.findings) == ["inactive-definition"]


def test_a_tool_that_was_not_live_is_not_exported_from_a_file_of_unknown_kind(tmp_path):
    files = {
        f"prompt{index}.cshtml": f"Hi.\n{ACT_DEFINITION}\n{template.replace('{}', WIPE)}\n"
        for index, template in enumerate(INACTIVE_TEMPLATES.values())
    }
    run_cli_in_process("convert", ".", "--write", "--allow-dirty", cwd=write_files(tmp_path, files))
    exported = {path.name: path.read_text() for path in tmp_path.glob("*.tools.json")}
    assert len(exported) > len(files) / 2
    assert [name for name, tools in exported.items() if "wipe" in tools] == []


@pytest.mark.parametrize("mark", ["# ", "// "])
def test_a_commented_out_tool_is_not_live(mark):
    assert convert_to_tool_names(f"{ACT_DEFINITION}\n{textwrap.indent(WIPE, mark)}") == ["act"]


@parametrize_cases(
    "prose",
    {
        "a branch that has ended": "{% if vip %}Be nice.{% endif %}",
        "a Handlebars branch that has ended": "{{#if vip}}Be nice.{{/if}}",
        "a Velocity branch that has ended": "#if($vip)Be nice.#{end}",
        "Ruby's placeholders with the names of keywords": "#{list} items until #{end} (UTC).",
        "tags and prices": "Use #if (you must), or @with ($5).",
        "a branch in a Jinja comment": "{# {% if a %} #}",
        "a raw block": "{% raw %}{% if a %}{% endraw %}",
        "placeholders with the names of keywords": "{{ list }} {case} {{ range(3) }} {{ end_date }}",
        "a heading with an id": "## Rules {#rules}\nMail @if you must. #end",
        "a file pattern": "Read src/*.py only.",
        "a mention": "Ask <@U123> in <#C456>.",
    },
)
def test_unrelated_template_syntax_leaves_a_tool_live(prose):
    prompt = f"{prose}\n\n{TOOLS}\n\nSee */ and {{end}}."
    assert (convert_to_tool_names(prompt), read_source(prompt).prompt.edit_blockers) == (
        ["act"],
        (),
    )


@parametrize_cases(
    "source",
    {
        "after definitions in the system text": f"{TOOLS}\nHuman: Review {WIPE}\n{SKELETON}",
        "beside native tools": {
            "tools": [make_tool()],
            "messages": [make_user_message(f"Review {WIPE}")],
        },
        "in a later turn": f"{TOOLS}\nHuman: Hi\nAssistant: Hello\nHuman: Review {WIPE}",
    },
)
def test_a_pasted_definition_is_not_live(source):
    conversion = migrate.to_json(source)
    assert convert_to_tool_names(source) == ["act"]
    assert WIPE in conversion.value["messages"][-1]["content"]
    assert get_rule_names(conversion.findings) == ["pasted-definition"]


@parametrize_cases(
    "source",
    {
        "a definition in a branch": f"{ACT_DEFINITION}{{% if a %}}{WIPE}{{% endif %}}",
        "a definition in a comment": f"{ACT_DEFINITION}<!-- {WIPE} -->",
        "a placeholder in a definition": format_definition(description="In {country}."),
        "a placeholder for a name": format_definition("{name}"),
        "a placeholder named for tools": f"{TOOLS}\n\nAlso {{{{ extra_tools }}}} here.",
        "a list in the wrapper": f"<tools>\n{ACT_DEFINITION}\n{{more}}\n</tools>",
        "a list after a heading": f"{SKELETON}\n\nTools:\n{{block}}\nBye",
        "the only placeholder in a prompt without tools": f"{SKELETON}\n\nWerkzeuge\n$liste\n",
        "an include": f"{SKELETON}\n{TOOLS}\n\nHi.\n{{% include 'more.j2' %}}",
        "a template that extends another": f"{{% extends 'a.j2' %}}\nHi.\n{TOOLS}",
        "a partial in the wrapper": f"<tools>\n{{{{> more}}}}\n{ACT_DEFINITION}</tools>",
        "a loop in the skeleton": SKELETON.replace("...", "{% for a in b %}{% endfor %}")
        + ACT_DEFINITION,
        "only a user's definition": {
            "messages": [make_user_message(f"Is this valid? {ACT_DEFINITION}")]
        },
    },
)
def test_content_resolved_at_run_time_blocks_editing(source):
    assert {problem.rule.name for problem in read_source(source).prompt.edit_blockers} == {
        "left-to-you"
    }


@pytest.mark.parametrize(
    ("attribute", "is_live"),
    [
        ('if="admin"', False),
        ('enabled="false"', False),
        ("disabled", False),
        ('enabled="true"', True),
        ('disabled="false"', True),
        ('note="a hidden gem"', True),
    ],
)
def test_an_attribute_can_disable_a_tool(attribute, is_live):
    annotated_definition = WIPE.replace("<tool_description>", f"<tool_description {attribute}>")
    for source in (annotated_definition, f"<group {attribute}>\n{WIPE}\n</group>"):
        assert ("tools" in migrate.to_json(f"Hi.\n{source}").value) == is_live


@parametrize_cases(
    "anchor, flag, expected",
    {
        "disabled": ("<description>", "<enabled>false</enabled>", ["act"]),
        "enabled": ("<description>", "<enabled>true</enabled>", ["act", "wipe"]),
        "in the description": ("</description>", "<active>no</active>", ["act", "wipe"]),
    },
)
def test_a_child_element_can_disable_a_tool(anchor, flag, expected):
    assert (
        convert_to_tool_names(f"Hi.\n{ACT_DEFINITION}\n{WIPE.replace(anchor, flag + anchor)}")
        == expected
    )


@parametrize_cases(
    "template, expected",
    {
        "a label": ("User: hi\nAssistant: hello\nUser: Valid?\n{}", ["act"]),
        "a heading": ("## User\nValid?\n{}", ["act"]),
        "ChatML": ("<|im_end|>\n<|im_start|>user\n{}<|im_end|>", ["act"]),
        "Llama": ("[/INST] hello [INST] Valid? {} [/INST]", ["act"]),
        "a message element": ("<human-msg>Valid? {}</human-msg>", ["act"]),
        "a document": ("<document>\n{}\n</document>", ["act"]),
        "Alpaca": ("### Instruction:\nValid?\n{}\n### Response:\nYes.", ["act"]),
        "after the user's turn": ("## User\nHi\n## System\n{}", ["act", "wipe"]),
        "after an example": ("<example>\nUser: hi\n</example>\n{}", ["act", "wipe"]),
    },
)
def test_a_later_definition_in_user_content_is_not_live(template, expected):
    assert convert_to_tool_names(f"Hi.\n{TOOLS}\n\n{template.format(WIPE)}") == expected
    assert convert_to_tool_names(template.format(WIPE)) == ["wipe"]


@pytest.mark.parametrize("prompt", ["Go.", "\n\nHuman: Go.\n\nAssistant:"])
def test_a_system_text_beside_a_completions_prompt_is_read(prompt):
    request = migrate.to_json({"system": f"Hi.\n{ACT_DEFINITION}", "prompt": prompt}).value
    assert (request["system"], [tool["name"] for tool in request["tools"]]) == ("Hi.", ["act"])
    assert request["messages"] == [{"role": "user", "content": "Go."}]


def test_a_php_branch_in_real_xml_is_not_live():
    assert convert_to_tool_names(
        f'<?xml version="1.0"?>{ACT_DEFINITION}<?php if ($a): ?>{WIPE}<?php endif ?>'
    ) == ["act"]


@parametrize_cases(
    "opening, is_prompt",
    {
        "a persona": ("You are a clerk.", True),
        "a named persona under a heading": ("# Role\nYou are Ada.", True),
        "a persona in Chinese": ("你是一名客服。", True),
        "a placeholder for the tools": ("Help out.\n{{ tools }}", True),
        "a reply": ("You are right. I will check.", False),
    },
)
def test_a_text_with_a_call_is_a_prompt_if_it_addresses_the_model(opening, is_prompt):
    assert list(migrate.to_json(f"{opening}\n\n{CALL}").value) == [
        "system" if is_prompt else "messages"
    ]


@parametrize_cases(
    "source",
    {
        "null": {"system": ACT_DEFINITION, "messages": [{"role": "user", "content": None}]},
        "missing": {"system": ACT_DEFINITION, "messages": [{"role": "user"}]},
        "no blocks": {"system": ACT_DEFINITION, "messages": [{"role": "user", "content": []}]},
        "white space": {"system": ACT_DEFINITION, "messages": [make_user_message(" ")]},
        "first in a text": f"{ACT_DEFINITION}\nHuman:\nAssistant: Hello",
        "later in a text": f"{ACT_DEFINITION}\nHuman: Hi\nAssistant: Hello\nHuman:\nAssistant: Well?",
    },
)
def test_an_empty_user_turn_is_reported(source):
    assert get_rule_names(migrate.to_json(source).findings) == ["empty-turn"]
    assert "empty-turn" in get_rule_names(migrate.check(source, allow_legacy=True))


def test_an_edit_of_real_xml_keeps_its_comments():
    prompt = f'<?xml version="1.0"?>\n<p>Hi.\n<tools>\n{ACT_DEFINITION}\n<!-- {WIPE} -->\n</tools>\n</p>\n'
    edited = apply_edits(prompt, read_source(prompt).prompt.edits)
    assert f"<!-- {WIPE} -->" in edited
    assert ACT_DEFINITION not in edited


WORDS = (
    "never always refund customer's Dr. e.g. 50 tools Tools: You you have access to the following "
    "may call them like this niemals Werkzeuge ausschließlich никогда инструменты أبدا הכלים "
    "कभी 绝不 工具 可用的 ツール 使わないで 절대 {{name}} - 1. ** ##"
)
sentences = st.builds(
    lambda words, custom_word, end: " ".join([*words[:2], custom_word, *words[2:]]) + end,
    st.lists(st.sampled_from(WORDS.split()), max_size=8),
    st.sampled_from(["quietly", "leise", "тихо", "静かに"]),
    st.sampled_from(["", ".", ":", "!", ",", "。", "："]),
)
STOCK = [*PREAMBLE, "Tools:", "可用的工具如下：", "以下のツールを使用できます。"]
prose_parts = st.tuples(st.just("prose"), sentences)
stock_parts = st.tuples(st.just("stock"), st.sampled_from(STOCK))
block_parts = st.tuples(st.just("block"), st.sampled_from([TOOLS, WIPE, SKELETON, CALL]))


def wrap_text(text, column):
    return textwrap.fill(text, column, break_long_words=False, break_on_hyphens=False)


def split_words(text):
    return re.findall(r"\S+", text)


@given(
    st.lists(
        st.tuples(
            st.one_of(prose_parts, prose_parts, stock_parts, block_parts),
            st.sampled_from([" ", "\n", "\n\n", "\r\n"]),
        ),
        max_size=12,
    ),
    st.integers(1, 100),
)
def test_every_word_outside_blocks_and_stock_sentences_stays_in_order(parts, column):
    texts = [
        (text if kind == "block" else wrap_text(text, column)) + gap for (kind, text), gap in parts
    ]
    prompt = "".join(texts) + f"\n\n{TOOLS}"
    custom_words = [
        word for (kind, text), _ in parts if kind == "prose" for word in split_words(text)
    ]
    converted = migrate.to_json(prompt, read_as="prompt").value.get("system", "")
    edited = apply_edits(prompt, read_source(prompt, AS_PROMPT).prompt.edits)
    for output in (converted, edited):
        remaining_words = iter(split_words(output))
        assert [word for word in custom_words if word not in remaining_words] == []
    assert read_source(edited, AS_PROMPT).prompt.edits == ()


@given(st.integers(1, 100))
def test_the_stock_preamble_is_removed_at_any_wrap_column(column):
    opening, heading = wrap_text(" ".join(PREAMBLE[:2]), column), wrap_text(PREAMBLE[2], column)
    prompt = f"Sell.\n\n{opening}\n{SKELETON}\n\n{heading}\n{TOOLS}\n\nBe brief."
    assert convert_to_system_and_rules(prompt) == ("Sell.\n\nBe brief.", [])


@pytest.mark.parametrize(
    ("sentence", "is_cut"),
    [
        ("HERE  are the\ttools\navailable:", True),
        ("在这个环境中\n，你可以使用以下工具：", True),
        ("Ask Dr.\ntools", False),
        ("tools", True),
        ("Here are the tools available .", False),
        ("Here are the tools available: none", False),
        ("Here are the tools available.txt", False),
    ],
)
def test_a_stock_sentence_matches_by_words_and_terminator(sentence, is_cut):
    system = migrate.to_json(f"Be brief.\n\n{sentence}\n{TOOLS}").value["system"]
    assert system.startswith("Be brief." if is_cut else f"Be brief.\n\n{sentence}")
    assert (system == "Be brief.") is is_cut


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_a_placeholder_after_a_wrapped_stock_sentence_is_a_list_of_tools(gap):
    prompt = f"{TOOLS}\n\nBe brief.\n\nHere are the tools{gap}available:\n{{{{ more }}}}"
    assert "template-definition" in get_rule_names(migrate.check(prompt))
