"""The classes of sentences, and the review decisions about the suspect ones."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import migrate
from migrate.conversion import ReadOptions, read_source, write_json
from migrate.files.review_file import append_decision
from migrate.legacy.classify.persona import addresses_model, has_persona
from migrate.legacy.read.cache import ReadCache
from migrate.legacy.read.sentences import classify_sentences
from migrate.legacy.review_decisions import Decision, ReviewDecisions
from migrate.text.edits import apply_edits
from tests.legacy.sentence_corpus import FORMAT_SENTENCES, RULES
from tests.support.builders import (
    ACT_DEFINITION,
    SKELETON,
    format_calls,
    format_invoke,
    get_rule_names,
    make_assistant_message,
    make_tool,
    make_user_message,
    parametrize_cases,
)
from tests.support.command import run_cli_in_process, write_files

FIXED_SENTENCE = "Call tools through your native tool interface, and never write a call as text."
KEEP, DELETE = Decision("keep"), Decision("delete")


def read_text(text, decisions=None, *, is_migrated=False):
    decisions = ReviewDecisions(decisions)
    return read_source(
        text, ReadOptions(read_as="prompt", decisions=decisions, is_migrated=is_migrated)
    )


def edit_text(text, decisions=None, *, is_migrated=False):
    return apply_edits(
        text, read_text(text, decisions, is_migrated=is_migrated).prompt.edits
    ).strip()


def list_suspects(text, decisions=None, *, is_migrated=False):
    result = read_text(text, decisions, is_migrated=is_migrated)
    return [sentence.text for sentence in result.prompt.suspect_sentences]


@pytest.mark.parametrize("sentence", FORMAT_SENTENCES)
def test_a_format_sentence_is_removed_beside_a_skeleton(sentence):
    conversion = migrate.to_json(f"Sell.\n\n{sentence}\n{SKELETON}\n\n{ACT_DEFINITION}")
    assert (conversion.value["system"], get_rule_names(conversion.findings)) == ("Sell.", [])


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_beside_a_skeleton_is_kept_and_reported_whole(rule):
    for prompt in (
        f"{rule}\n{SKELETON}\n\n{ACT_DEFINITION}",
        f"{ACT_DEFINITION}\n{SKELETON}\n{rule}",
    ):
        assert rule in edit_text(prompt)
        assert list_suspects(prompt) == list_suspects(edit_text(prompt)) == [rule]


@parametrize_cases(
    "prose",
    {
        "a list item": "- Call the tools in this format:",
        "after a condition": "If they have paid:\nCall the tools in this format:",
        "after an unfinished line": "Once they have paid\nCall the tools in this format:",
        "after an abbreviation": "Ask before acting, i.e. call the tools in this format:",
        "a wrapped German noun": "Du darfst niemals\nWerkzeuge so aufrufen:",
        "in a branch": "{% if paid %}Call the tools in this format:{% endif %}",
        "in a comment": "<!-- Call the tools in this format: -->",
        "far from the skeleton": "Call the tools in this format.\n\nBe brief.",
    },
)
def test_words_of_the_vocabulary_are_kept_in_another_context(prose):
    assert edit_text(f"{prose}\n{SKELETON}\n\n{ACT_DEFINITION}").startswith(prose)


@pytest.mark.parametrize(
    "preamble",
    [
        "在这个环境中，你可以使用一组工具来回答用户的问题。以下是可用的工具：",
        "この環境では、一連のツールを使用できます。利用可能なツールは以下の通りです：",
        "이 환경에서는 다음 도구를 사용할 수 있습니다. 사용 가능한 도구는 다음과 같습니다:",
        "In dieser Umgebung hast du Zugriff auf Werkzeuge. Hier sind die verfügbaren\nWerkzeuge:",
        "Dans cet environnement, vous avez accès à un ensemble d’outils. Voici les outils :",
        "En este entorno tienes acceso a un conjunto de herramientas.\n\n## Herramientas",
        "Neste ambiente, você tem acesso a um conjunto de ferramentas.\n\nFerramentas disponíveis:",
    ],
)
def test_a_stock_preamble_is_removed_in_each_language(preamble):
    assert edit_text(f"Sell.\n\n{preamble}\n{ACT_DEFINITION}") == "Sell."


@pytest.mark.parametrize(
    ("sentence", "is_suspect"),
    [
        ("Send each call in the XML\nformat above.", True),
        ("Always close every XML tag.", True),
        ("Fill in $TOOL_NAME with care.", True),
        ("Schreibe jeden Aufruf als XML.", True),
        ("Mets chaque appel entre balises.", True),
        ("每次调用都要使用标签。", True),
        ("标签必须闭合。", True),
        ("Escape `&` in parameter values.", True),
        ("Do not wrap the call in a code fence.", True),
        ("Show each function in a code block.", False),
        ("Reports are exported as XML.", False),
        ("Put your answer in <answer> tags.", False),
        ("Format tool results as a table.", False),
        ("Nutze das Tool einmal pro Tag.", False),
        ("Call a tool for information on data.xml.", False),
    ],
)
def test_a_sentence_is_suspect_by_its_words_before_and_after_a_migration(sentence, is_suspect):
    prompt = f"{SKELETON}\n{ACT_DEFINITION}\n\n## Rules\n1. Be brief.\n2. {sentence}"
    expected = [" ".join(sentence.split())] * is_suspect
    migrated = edit_text(prompt)
    assert list_suspects(prompt) == list_suspects(migrated, is_migrated=True) == expected
    assert FIXED_SENTENCE not in migrated


def test_a_list_after_a_skeleton_is_suspect_where_it_speaks_of_calls():
    prompt = f"{SKELETON}\n\n- Put each call on a new line.\n- Be brief.\n\n{ACT_DEFINITION}"
    assert (
        list_suspects(prompt)
        == list_suspects(edit_text(prompt))
        == ["Put each call on a new line."]
    )


@pytest.mark.parametrize(
    "name",
    [
        "tool_name",
        "[tool name]",
        "工具名称",
        "ツール名",
        "도구_이름",
        "WERKZEUGNAME",
        "nom_de_l_outil",
        "nombre de la herramienta",
        "NOME_DA_FERRAMENTA",
        "$工具名称",
    ],
)
@pytest.mark.parametrize("argument", ["<p>value</p>", "<$参数名>$参数值</$参数名>"])
def test_a_skeleton_with_a_generic_name_and_an_ellipsis_is_removed(name, argument):
    call = f"<invoke><tool_name>{name}</tool_name><parameters>\n{argument}\n...\n</parameters></invoke>"
    prompt = f"Sell.\n\nCall them like this:\n{format_calls(call)}\n\n{ACT_DEFINITION}"
    assert edit_text(prompt) == "Sell."
    assert "<invoke>" in edit_text(prompt.replace(f">{name}<", ">find_tool<"))


def test_a_later_review_removes_the_names_with_their_introduction(tmp_path):
    prompt = f"Sell.\n\n{SKELETON}\nWe offer:\n{ACT_DEFINITION}\nBe brief.\n"
    write_files(tmp_path, {"a.txt": prompt})
    arguments = "convert", ".", "--write", "--allow-dirty"
    run_cli_in_process(*arguments, cwd=tmp_path)
    assert "We offer:\nact\n" in (tmp_path / "a.txt").read_text()
    append_decision(str(tmp_path / "tool-migrate-review.toml"), "We offer:", DELETE)
    run_cli_in_process(*arguments, cwd=tmp_path)
    assert (tmp_path / "a.txt").read_text().split() == ["Sell.", "Be", "brief."]


def test_a_finding_quotes_the_whole_sentence():
    sentence = "Whenever you look something up, however small it is, write one <invoke> for it."
    [finding] = migrate.check({"system": f"Hi. {sentence}", "tools": [make_tool()]})
    assert (finding.rule, sentence in finding.message) == ("syntax-in-prose", True)


def test_a_suspect_sentence_has_its_context():
    [sentence] = read_text(
        f"{ACT_DEFINITION}\nAh.\nBh.\nCh. Use <invoke>. Dh.\nEh.\nFh.\nGh."
    ).prompt.suspect_sentences
    assert (sentence.before, sentence.after) == ("Ah.\nBh.\nCh. ", " Dh.\nEh.\nFh.")


def test_classify_sentences_covers_the_prose_with_offsets():
    text = f"# Shop\n- Sell, e.g. tents.\n\nCall them like this:\n{SKELETON}\nNever guess.\n\n{ACT_DEFINITION}"
    assert [
        (text[sentence.start : sentence.end], sentence.sentence_class)
        for sentence in classify_sentences(text)
    ] == [
        ("Shop", "user"),
        ("Sell, e.g. tents.", "user"),
        ("Call them like this:", "format"),
        ("Never guess.", "suspect"),
    ]


@parametrize_cases(
    "prose, decisions, expected",
    {
        "keep": ("Once paid, call:\n{}", {"Once paid, call:": KEEP}, "Once paid, call."),
        "keep in Chinese": ("付款后\n再调用：\n{}", {"付款后再调用：": KEEP}, "付款后\n再调用。"),
        "delete": ("Sell. Write this,\nno more:\n{}", {"Write this, no more:": DELETE}, "Sell."),
        "replace": (
            "Once paid, write:\n{}",
            {"Once paid, write:": Decision("replace", "Wait. Then call, with no XML.")},
            "Wait. Then call, with no XML.",
        ),
        "a list item": (
            "{}\n\n- Sell.\n- Close all tags.\n- Close all tags. Ask.",
            {"Close all tags.": DELETE},
            "- Sell.\n- Ask.",
        ),
        "a heading that is left empty": (
            "Sell.\n\n## Tool use\nWhen in need, write:\n{}\n\n## End",
            {"When in need, write:": DELETE},
            "Sell.\n\n## End",
        ),
        "a bold heading that is left empty": (
            "Sell.\n\n**Calling tools**\n\nWhen in need:\n{}\n\n**Style**\nBe brief.",
            {"When in need:": DELETE},
            "Sell.\n\n**Style**\nBe brief.",
        ),
        "a wrapper that is left empty": (
            f"Sell.\n<tool_format>\nWhen in need:\n{SKELETON}\n</tool_format>\nBe brief.\n\n{ACT_DEFINITION}",
            {"When in need:": DELETE},
            "Sell.\nBe brief.",
        ),
        "an underlined heading": (
            "Sell.\n\nXML calls\n=========\nAsk.\n\nEnd\n===\nBye.\n\n{}",
            {"XML calls": Decision("replace", "Calls")},
            "Sell.\n\nCalls\n=========\nAsk.\n\nEnd\n===\nBye.",
        ),
        "inside tags": (
            "<a>Use <invoke>. Sell.</a>\n\n{}",
            {"Use <invoke>.": DELETE},
            "<a> Sell.</a>",
        ),
        "a sentence of the user's": ("Sell.\n\n{}", {"Sell.": DELETE}, "Sell."),
    },
)
def test_decisions_apply_during_and_after_a_conversion(prose, decisions, expected):
    prompt = prose.format(f"{SKELETON}\n{ACT_DEFINITION}")
    assert edit_text(prompt, decisions) == expected
    assert edit_text(edit_text(prompt), decisions, is_migrated=True) == expected
    result = read_text(expected, decisions, is_migrated=True)
    assert (result.problems, result.occurrences) == ([], ())


def test_the_fixed_sentence_stays_until_each_sentence_is_reviewed():
    prompt, decisions = (
        f"Once paid:\n{SKELETON}\nNo JSON.\n\n{ACT_DEFINITION}",
        {"No JSON.": DELETE},
    )
    for text in (prompt, edit_text(prompt)):
        assert edit_text(text, decisions) == f"Once paid:\n{FIXED_SENTENCE}"
        assert list_suspects(text, decisions) == ["Once paid:"]


@pytest.mark.parametrize("decision", [KEEP, DELETE])
def test_the_fixed_sentence_of_a_prompt_that_teaches_by_example_can_be_reviewed(decision):
    prompt, decisions = (
        f"Sell.\n{ACT_DEFINITION}\nExample:\n{format_calls(format_invoke(v=7))}",
        {FIXED_SENTENCE: decision},
    )
    for text in (prompt, edit_text(prompt)):
        assert list_suspects(text) == [FIXED_SENTENCE]
        assert list_suspects(text, decisions) == []
        assert (FIXED_SENTENCE in edit_text(text, decisions)) == (decision == KEEP)


def test_a_review_changes_only_the_prompt_of_a_native_request():
    messages = [
        make_user_message("Hi"),
        make_assistant_message(f"It was {format_calls(format_invoke(v=7))}"),
        make_user_message("Thanks"),
    ]
    request = {"system": "Sell. Use <invoke>.", "tools": [make_tool()], "messages": messages}
    request["stop_sequences"] = ["\n\nHuman:"]
    decisions = ReviewDecisions({"Use <invoke>.": DELETE})
    result = read_source(request, ReadOptions(decisions=decisions))
    assert write_json(request, result).value == request | {"system": "Sell."}
    assert not result.is_legacy


def test_a_cache_distinguishes_decisions():
    request, cache = (
        {"system": f"Use <invoke>. Sell.\n{ACT_DEFINITION}", "messages": [make_user_message("Hi")]},
        ReadCache(),
    )
    for decision, expected in ((KEEP, "Use <invoke>. Sell."), (DELETE, "Sell.")):
        options = ReadOptions(cache=cache, decisions=ReviewDecisions({"Use <invoke>.": decision}))
        assert read_source(request, options).conversation.system[0].text == expected


@given(
    st.lists(
        st.tuples(
            st.sampled_from([*RULES[::6], *FORMAT_SENTENCES[::4], "Sell.", "## Tools", "## Rules"])
            | st.sampled_from([SKELETON, ACT_DEFINITION, "- Be brief."]),
            st.sampled_from(["\n", "\n\n", "\r\n"]),
        ),
        max_size=8,
    ),
    st.sampled_from([KEEP, DELETE]),
)
def test_one_review_is_enough_and_a_kept_rule_is_never_lost(parts, decision):
    prompt = "".join(text + gap for text, gap in parts) + f"\n\n{ACT_DEFINITION}"
    for text in (prompt, edit_text(prompt)):
        suspects = list_suspects(text, is_migrated=True)
        decisions = dict.fromkeys(suspects, decision)
        reviewed = edit_text(text, decisions, is_migrated=True)
        assert list_suspects(reviewed, decisions, is_migrated=True) == []
        assert FIXED_SENTENCE not in reviewed or FIXED_SENTENCE in suspects
        if decision == KEEP:
            assert all(part[:-1].strip() in reviewed for part, _ in parts if part in RULES)


@pytest.mark.parametrize(
    ("text", "is_persona", "is_addressed"),
    [
        ("Hi. You are a clerk.", True, True),
        ("As Acme's support agent, be kind.", True, True),
        ("Du bist ein Berater.", True, True),
        ("Vous êtes l'assistant.", True, True),
        ("Eres un agente.", True, True),
        ("Você é um atendente.", True, True),
        ("你是客服。", True, True),
        ("あなたはサポート担当です。", True, True),
        ("당신은 상담원입니다.", True, True),
        ("Help customers with orders.", False, True),
        ("Antworte kurz.", False, True),
        ("请用中文回答。", False, True),
        ("You must pass an id.", False, False),
        ("You can import this inventory:", False, False),
        ("You are not logged in.", False, False),
    ],
)
def test_a_persona_or_an_instruction_addresses_a_model(text, is_persona, is_addressed):
    assert (has_persona(text), addresses_model(text)) == (is_persona, is_addressed)


def test_a_text_with_no_prompt_loads_no_vocabulary():
    program = (
        "import sys, migrate; migrate.check('Just a note. With a <b>tag</b>.');"
        "print([name for name in sys.modules if '.languages.' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
