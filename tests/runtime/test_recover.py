"""Calls that a model with native tools wrote as text."""

import copy

import pytest
from anthropic.types import Message

import migrate
from tests.support.builders import (
    PROMPT,
    format_calls,
    format_invoke,
    format_result,
    format_results,
    get_rule_names,
    make_assistant_message,
    make_text_block,
    make_tool,
    make_tool_result,
    make_tool_use,
    make_user_message,
    parametrize_cases,
)

TOOLS = [make_tool(required=["v"], v={"type": "integer", "minimum": 1}, note="string")]
TOOLSET = migrate.Toolset(TOOLS)
LEAK = '<invoke name="act">\n<parameter name="v">7</parameter>\n</invoke>'
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
CALL = ("act", {"v": 7})


def build_response(*content, **keys):
    blocks = [make_text_block(block) if isinstance(block, str) else block for block in content]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-5-6",
        "content": blocks,
        "stop_reason": "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 1, "output_tokens": 1},
        **keys,
    }


def summarize_content(message):
    return [
        (block["name"], block["input"]) if block["type"] == "tool_use" else block.get("text", block)
        for block in message["content"]
    ]


@parametrize_cases(
    "message, expected",
    {
        "alone": (build_response(LEAK), [CALL]),
        "after a stray word": (
            build_response(f"Looking.\n\ncall\n{LEAK}\n"),
            ["Looking.\n\ncall", CALL],
        ),
        "stopped for a tool": (build_response(LEAK, stop_reason="tool_use"), [CALL]),
        "with elements": (build_response(format_calls(format_invoke(v=7))), [CALL]),
        "with CRLF": (build_response(f"Hm.\n{LEAK}\n".replace("\n", "\r\n")), ["Hm.", CALL]),
        "two": (
            build_response(f"<function_calls>\n    {LEAK}{LEAK}</function_calls>"),
            [CALL, CALL],
        ),
        "words between two": (build_response(f"{LEAK}\nThen:\n{LEAK}"), [CALL, "Then:", CALL]),
        "after other blocks": (build_response(THINKING, "Hm.", LEAK), [THINKING, "Hm.", CALL]),
        "after closed HTML": (
            build_response(f"<pre>a</pre> `<code>`\n{LEAK}"),
            ["<pre>a</pre> `<code>`", CALL],
        ),
        "after one in code": (
            build_response(f"```\n{LEAK}\n```\n{LEAK}"),
            [f"```\n{LEAK}\n```", CALL],
        ),
        "at a legacy stop sequence": (
            build_response(
                f"<function_calls>\n{LEAK}\n",
                stop_reason="stop_sequence",
                stop_sequence="</function_calls>",
            ),
            [CALL],
        ),
    },
)
def test_a_leaked_call_becomes_a_tool_use_block(message, expected):
    original = copy.deepcopy(message)
    recovered = TOOLSET.recover(message)
    assert summarize_content(recovered.value) == expected
    assert recovered.value == build_response(*recovered.value["content"], stop_reason="tool_use")
    assert get_rule_names(recovered.findings, "note") == ["recovered-call"] * expected.count(CALL)
    assert message == original
    assert TOOLSET.recover(recovered.value).value == recovered.value


@parametrize_cases(
    "message, reason",
    {
        "truncated": (build_response(LEAK, stop_reason="max_tokens"), "did not finish"),
        "refused": (build_response(LEAK, stop_reason="refusal"), "did not finish"),
        "still streaming": (build_response(LEAK, stop_reason=None), "did not finish"),
        "beside a native call": (build_response(LEAK, make_tool_use(v=1)), "native call"),
        "a user's": (make_user_message(LEAK), "not the assistant's"),
        "in a sentence": (build_response(f"It said {LEAK}"), "line of its own"),
        "in a block quote": (build_response(f"> {LEAK}"), "line of its own"),
        "in indented code": (build_response(f"Like so:\n\n    {LEAK}"), "line of its own"),
        "in a fence": (build_response(f"```\n{LEAK}\n```"), "in code"),
        "in an open fence": (build_response(f"```xml\n{LEAK}"), "in code"),
        "in an earlier block's fence": (build_response("```xml\n", LEAK), "in code"),
        "continuing an earlier block": (build_response("For example ", LEAK), "line of its own"),
        "in an open pre": (build_response(f"<pre>\n{LEAK}"), "in code"),
        "in an earlier block's code": (build_response('<CODE class="a">\n', LEAK), "in code"),
        "in an open comment": (build_response(f"<!--\n{LEAK}"), "comment"),
        "in a pre before a real one": (build_response(f"<pre>\n{LEAK}\n</pre>\n{LEAK}"), "in code"),
        "in open thinking": (build_response(f"<thinking>\n{LEAK}"), "thinking"),
        "before words": (build_response(f"{LEAK}\nThat is how."), "text follows"),
        "before another block": (build_response(LEAK, "That is how."), "last block"),
        "with results": (
            build_response(f"{LEAK}\n{format_results(format_result())}\n{LEAK}"),
            "results",
        ),
        "not closed": (
            build_response(format_invoke(v=7).removesuffix("</invoke>\n")),
            "not complete",
        ),
        "invalid": (build_response(LEAK.replace("</parameter>", "")), "never closed"),
        "after a malformed call": (build_response(f"{LEAK[1:]}\n{LEAK}"), "garbled"),
        "undefined": (build_response(LEAK.replace("act", "drop")), "not a defined tool"),
        "of the wrong type": (build_response(LEAK.replace("7", "seven")), "integer"),
        "out of range": (build_response(LEAK.replace("7", "0")), "schema"),
        "lacking an argument": (build_response(format_invoke(note="x")), "schema"),
        "one bad of two": (build_response(f"{LEAK}\n{LEAK.replace('7', '0')}"), "schema"),
    },
)
def test_ambiguous_message_is_unchanged(message, reason):
    recovered = TOOLSET.recover(message)
    [finding] = recovered.findings
    assert recovered.value == message
    assert (finding.rule, finding.severity) == ("leaked-call", "warning")
    assert reason in finding.cause


@pytest.mark.parametrize("content", [(), ("Use the <invoke> tag.",), ("Hi", make_tool_use(v=1))])
def test_a_reply_with_nothing_like_a_call_has_no_finding(content):
    assert TOOLSET.recover(build_response(*content)) == migrate.Conversion(
        build_response(*content), []
    )


@pytest.mark.parametrize(
    "value", ["\n        return x\n    ", "\r\na\r\n", "<![CDATA[a]]>", " &amp; "]
)
def test_a_string_in_the_attribute_form_is_kept_byte_for_byte(value):
    leak = LEAK.replace("</invoke>", f'<parameter name="note">{value}</parameter>\n</invoke>')
    assert summarize_content(TOOLSET.recover(build_response(leak)).value) == [
        ("act", {"v": 7, "note": value})
    ]


def test_ids_do_not_repeat_between_replies():
    first, second = (TOOLSET.recover(build_response(LEAK)).value["content"][0] for _ in range(2))
    history = [
        make_user_message("Go"),
        make_assistant_message(first),
        make_user_message(make_tool_result(first["id"])),
    ]
    history += [make_assistant_message(second), make_user_message(make_tool_result(second["id"]))]
    assert first["id"] != second["id"]
    assert get_rule_names(migrate.check({"tools": TOOLS, "messages": history})) == []


def test_a_message_of_the_history_gets_no_new_keys():
    recovered = TOOLSET.recover(make_assistant_message(f"Hm.\n{LEAK}")).value
    assert (list(recovered), summarize_content(recovered)) == (["role", "content"], ["Hm.", CALL])


def test_sdk_message_is_accepted_and_revalidates():
    recovered = TOOLSET.recover(Message.model_validate(build_response(LEAK))).value
    assert Message.model_validate(recovered).content[0].input == {"v": 7}


@pytest.mark.parametrize("value", [LEAK, None, [make_text_block(LEAK)], {"content": [LEAK]}])
def test_non_message_is_refused(value):
    with pytest.raises(migrate.ConversionError, match="not a message"):
        TOOLSET.recover(value)


def build_log(reply, answer="Well?", **keys):
    return {
        "tools": TOOLS,
        "messages": [
            make_user_message("Go"),
            make_assistant_message(reply),
            make_user_message(answer),
        ],
        **keys,
    }


@parametrize_cases(
    "source, is_leak",
    {
        "in the history": (build_log(f"Looking.\n{LEAK}"), True),
        "before words": (build_log(f"{LEAK}\nDone."), True),
        "last": (
            {"tools": TOOLS, "messages": [make_user_message("Go"), make_assistant_message(LEAK)]},
            True,
        ),
        "in a sentence": (build_log(f"It said {LEAK}."), False),
        "in a fence": (build_log(f"```\n{LEAK}\n```"), False),
        "pasted by the user": (build_log("Hi.", LEAK), False),
        "answered with results": (build_log(LEAK, format_results(format_result())), False),
        "asked for by the prompt": (build_log(LEAK, system=PROMPT), False),
        "with the legacy stop sequence": (
            build_log(LEAK, stop_sequences=["</function_calls>"]),
            False,
        ),
        "with no native tools": (build_log(LEAK, tools=[]), False),
    },
)
def test_check_distinguishes_a_leak_from_a_legacy_call(source, is_leak):
    assert ("leaked-call" in get_rule_names(migrate.check(source), "error")) == is_leak


@parametrize_cases(
    "reply, severity",
    {
        "no opening bracket": (f"Looking.\n{LEAK[1:]}", "error"),
        "no closing bracket": (LEAK.replace('"act">', '"act"'), "error"),
        "malformed namespace": (LEAK.replace("invoke", "ns-invoke"), "error"),
        "no opening tag": (LEAK.partition("\n")[2], "error"),
        "only the end": ("7</parameter>\n</invoke>", "error"),
        "escaped": (LEAK.replace("<", "&lt;").replace(">", "&gt;"), "error"),
        "after a word": (f"call {LEAK}", "error"),
        "in a sentence": (f"It said {LEAK}.", "warning"),
        "in an open fence": (f"```\n{LEAK}", "warning"),
        "in a fence": (f"```\n{LEAK}\n```", "note"),
        "malformed in a fence": (f"```\n{LEAK[1:]}\n```", "note"),
        "a mention": ("Write <invoke> and then </invoke>.", None),
        "BPEL": ('<invoke name="ship" partnerLink="a"/>', None),
        "configuration": ('<a>\n  <parameter name="port">80</parameter>\n</a>', None),
    },
)
def test_check_reports_what_recover_reports(reply, severity):
    recovered = TOOLSET.recover(build_response(reply))
    findings = [
        finding for finding in migrate.check(build_log(reply)) if finding.rule == "leaked-call"
    ]
    assert recovered.value == build_response(reply)
    assert get_rule_names(recovered.findings) == ["leaked-call"] * bool(severity)
    assert [finding.severity for finding in findings] == [severity] * bool(severity)


@parametrize_cases(
    "reply",
    {
        "no arguments": '<invoke name="act">\n</invoke>',
        "JSON arguments": '<invoke name="act">\n{"v": 7}\n</invoke>',
        "truncated": 'Ok.\n<invoke name="act">',
        "self-closing": '<invoke name="act"/>',
    },
)
def test_check_reports_a_leak_in_a_response_without_tools(reply):
    assert get_rule_names(TOOLSET.recover(build_response(reply)).findings) == ["leaked-call"]
    assert "leaked-call" in get_rule_names(migrate.check(build_response(reply)), "error")


@parametrize_cases(
    "value, is_reported",
    {
        "closed by its name": ('a</note>\n<parameter name="v">7', True),
        "a swallowed argument": ('a\n<parameter name="v">7</parameter>', True),
        "an unclosed argument": ('a<parameter name="other">7', True),
        "a closing tag": ("</ns-parameter>\n", True),
        "the end of a call": ("a</invoke>", True),
        "a complete call": (LEAK, True),
        "HTML": ("<b>a</i> < b", False),
        "its own tag": ("<note>a</note>", False),
        "a configuration file": ('<parameter name="port">80</parameter>', False),
    },
)
def test_markup_in_native_input_is_a_warning(value, is_reported):
    call = make_tool_use(v=1, note=value)
    history = build_log(call, make_tool_result(call["id"]))
    expected = ["leaked-call"] * is_reported
    assert get_rule_names(TOOLSET.recover(build_response(call)).findings, "warning") == expected
    assert get_rule_names(migrate.check(history), "warning") == expected
