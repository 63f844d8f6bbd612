import json

import pytest
from hypothesis import given

import migrate
from tests.support import strategies
from tests.support.builders import (
    ACT_DEFINITION,
    LEGACY_REQUEST,
    NATIVE_REQUEST,
    PROMPT,
    format_calls,
    format_invoke,
    get_rule_names,
    make_assistant_message,
    make_text_block,
    make_tool,
    make_tool_result,
    make_tool_use,
    make_user_message,
    parametrize_cases,
)
from tests.support.paths import read_shared_records

WAIT_TOOL = {"type": "wait_20261101", "name": "wait"}
WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search"}
SEARCH_CALL = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
SEARCH_RESULT = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
THINKING_BLOCK = {"type": "thinking", "thinking": "Hm.", "signature": "abc"}
CODE_CALLER = {"caller": {"type": "code_execution_20260120"}}
CACHED = {"cache_control": {"type": "ephemeral"}}
CACHED_LONG = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
NEW_MODEL, OLD_MODEL = "claude-sonnet-5-6", "claude-haiku-4-5"


def make_strict_tool(name="act", required=None, **properties):
    definition = make_tool(name, required, **properties)
    definition["input_schema"]["additionalProperties"] = False
    return definition | {"strict": True}


def make_request(*messages, tools=None, **settings):
    return {
        "tools": tools or [make_tool()],
        "messages": [make_user_message("Go"), *messages],
        **settings,
    }


def make_sendable_request(model, *messages, **settings):
    return make_request(*messages, **{"model": model, "max_tokens": 2000} | settings)


def make_system_message(content="Be brief.", **fields):
    return {"role": "system", "content": content, **fields}


MANY_STRICT = [make_strict_tool(f"t{n}") for n in range(21)]
MANY_OPTIONAL = [make_strict_tool(required=[], **{f"v{n}": "string" for n in range(25)})]
MANY_UNIONS = [make_strict_tool(**{f"v{n}": {"type": ["string", "null"]} for n in range(17)})]


@parametrize_cases(
    "source, rule",
    {
        "long name": (make_tool("a" * 129), "tool-name"),
        "name with a line break": (make_tool("a\n"), "tool-name"),
        "no schema": ({"tools": [{"name": "a", "description": "A."}]}, "schema-root"),
        "combined root": (
            make_tool() | {"input_schema": {"type": "object", "anyOf": [{}]}},
            "schema-root",
        ),
        "required as a flag": (make_tool(v={"required": True}), "invalid-schema"),
        "all deferred": (
            make_request(tools=[make_tool() | {"defer_loading": True}]),
            "deferred-tool",
        ),
        "examples on a server tool": (
            {
                "tools": [
                    {"type": "web_search_20250305", "name": "web_search", "input_examples": [{}]}
                ]
            },
            "invalid-example",
        ),
        "strict bound": (make_strict_tool(v={"type": "integer", "minimum": 0}), "strict-schema"),
        "strict open object": (
            make_strict_tool(v={"type": "array", "items": {"type": "object"}}),
            "strict-schema",
        ),
        "strict lookahead": (
            make_strict_tool(v={"type": "string", "pattern": "(?=a)"}),
            "strict-schema",
        ),
        "strict recursion": (
            make_sendable_request(OLD_MODEL, tools=[make_strict_tool(v={"$ref": "#"})]),
            "strict-schema",
        ),
        "strict recursion by a keyword's name": (
            make_strict_tool(
                definitions={"type": "array", "items": {"$ref": "#/properties/definitions"}}
            ),
            "strict-schema",
        ),
        "strict minItems": (make_strict_tool(v={"type": "array", "minItems": 2}), "strict-schema"),
        "strict format": (
            make_strict_tool(v={"type": "string", "format": "phone"}),
            "strict-schema",
        ),
        "strict const": (make_strict_tool(v={"const": {}}), "strict-schema"),
        "strict outside reference": (make_strict_tool(v={"$ref": "other.json"}), "strict-schema"),
        "strict anyOf beside type": (
            make_strict_tool(v={"type": "string", "anyOf": [{}]}),
            "strict-schema",
        ),
        "strict conflict": (
            make_strict_tool(v={"allOf": [{"type": "string"}, {"type": "null"}]}),
            "strict-schema",
        ),
        "strict true": (make_strict_tool(v=True), "strict-schema"),
        "strict nullable": (
            make_sendable_request(NEW_MODEL, tools=[make_strict_tool(v={"nullable": True})]),
            "strict-schema",
        ),
        "blank text in a result": (
            make_request(
                make_assistant_message(make_tool_use()),
                make_user_message(make_tool_result(content=[make_text_block("")])),
            ),
            "blank-text",
        ),
        "strict enum": (make_strict_tool(v={"enum": [[1]]}), "strict-schema"),
        "21 strict tools": (make_sendable_request(OLD_MODEL, tools=MANY_STRICT), "strict-limit"),
        "25 optional": (make_sendable_request(OLD_MODEL, tools=MANY_OPTIONAL), "strict-limit"),
        "17 unions": (make_sendable_request(OLD_MODEL, tools=MANY_UNIONS), "strict-limit"),
        "schema under MCP's key": (
            [{"name": "a", "inputSchema": {"type": "object"}}],
            "schema-root",
        ),
        "function tool": (
            make_sendable_request(NEW_MODEL, tools=[{"type": "function", "function": {}}]),
            "tool-type",
        ),
        "examples are no list": (make_tool() | {"input_examples": {"a": 1}}, "invalid-example"),
        "forced on a new model": (
            make_sendable_request(NEW_MODEL, tool_choice={"type": "any"}),
            "tool-choice",
        ),
        "forced tool has no name": (make_request(tool_choice={"type": "tool"}), "tool-choice"),
        "forced with no tools": (
            make_sendable_request(OLD_MODEL, tool_choice={"type": "any"}) | {"tools": []},
            "tool-choice",
        ),
        "forced tool is not direct": (
            make_request(
                tools=[make_tool() | {"allowed_callers": ["code_execution_20260120"]}],
                tool_choice={"type": "tool", "name": "act"},
            ),
            "tool-choice",
        ),
        "none, not in parallel": (
            make_request(tool_choice={"type": "none", "disable_parallel_tool_use": True}),
            "tool-choice",
        ),
        "called from code, not in parallel": (
            make_request(
                tools=[make_tool() | {"allowed_callers": ["code_execution_20260120"]}],
                tool_choice={"type": "auto", "disable_parallel_tool_use": True},
            ),
            "programmatic-tool",
        ),
        "server call's id": (
            make_request(make_assistant_message(SEARCH_CALL | {"id": "a"})),
            "invalid-call",
        ),
        "server result first": (
            make_request(
                make_assistant_message(SEARCH_RESULT, SEARCH_CALL, "Hi"), make_user_message("Go")
            ),
            "orphan-result",
        ),
        "long name in a call": (
            make_request(
                make_assistant_message(make_tool_use(name="a" * 201)),
                make_user_message(make_tool_result()),
            ),
            "invalid-call",
        ),
        "unknown status": (
            make_request(
                make_assistant_message(make_tool_use()),
                make_user_message(make_tool_result(status="ok")),
            ),
            "invalid-result",
        ),
        "running on an old model": (
            make_sendable_request(
                OLD_MODEL,
                make_assistant_message(make_tool_use()),
                make_user_message(make_tool_result(status="running")),
                tools=[make_tool(), WAIT_TOOL],
            ),
            "invalid-result",
        ),
        "running from code": (
            make_request(
                make_assistant_message(make_tool_use() | CODE_CALLER),
                make_user_message(make_tool_result(status="running")),
                tools=[make_tool(), WAIT_TOOL],
            ),
            "invalid-result",
        ),
        "text while code runs": (
            make_request(
                make_assistant_message(make_tool_use() | CODE_CALLER),
                make_user_message(make_tool_result(), "Hi"),
            ),
            "results-not-first",
        ),
        "no messages": (make_sendable_request(NEW_MODEL) | {"messages": []}, "message-count"),
        "prefill with a space": (
            make_sendable_request(OLD_MODEL, make_assistant_message("Well ")),
            "invalid-prefill",
        ),
        "prefill while thinking": (
            make_sendable_request(
                OLD_MODEL,
                make_assistant_message("Well"),
                thinking={"type": "enabled", "budget_tokens": 1024},
            ),
            "invalid-prefill",
        ),
        "system after the assistant": (
            make_sendable_request(NEW_MODEL, make_assistant_message("Hi"), make_system_message()),
            "system-message",
        ),
        "system before the user": (
            make_sendable_request(NEW_MODEL, make_system_message(), make_user_message("Hi")),
            "system-message",
        ),
        "system on an old model": (
            make_sendable_request(OLD_MODEL, make_system_message()),
            "system-message",
        ),
        "no signature": (
            make_request(make_assistant_message(THINKING_BLOCK | {"signature": ""}, "Hi")),
            "invalid-block",
        ),
        "ends with thinking": (
            make_request(make_assistant_message(THINKING_BLOCK), make_user_message("Hi")),
            "invalid-block",
        ),
        "user's citations": (
            make_request(make_user_message(make_text_block("Hi", citations=[{}]))),
            "invalid-block",
        ),
        "assistant's document": (
            make_request(make_assistant_message({"type": "document"})),
            "misplaced-block",
        ),
        "adaptive on an old model": (
            make_sendable_request(OLD_MODEL, thinking={"type": "adaptive"}),
            "thinking-setting",
        ),
        "small budget": (
            make_sendable_request(OLD_MODEL, thinking={"type": "enabled", "budget_tokens": 1023}),
            "thinking-setting",
        ),
        "large budget": (
            make_sendable_request(OLD_MODEL, thinking={"type": "enabled", "budget_tokens": 2000}),
            "thinking-setting",
        ),
        "five cache markers": (
            make_request(system=[make_text_block("a", **CACHED)] * 5),
            "cache-control",
        ),
        "long marker after a tool's": (
            make_request(
                make_user_message(make_text_block("a", **CACHED_LONG)), tools=[make_tool() | CACHED]
            ),
            "cache-control",
        ),
        "large body": (
            make_sendable_request(NEW_MODEL, system="a" * (32 * 2**20 + 1)),
            "request-limit",
        ),
        "half a surrogate pair": (
            make_request(
                make_assistant_message(make_tool_use(v=["\ud800"])),
                make_user_message(make_tool_result()),
            ),
            "invalid-unicode",
        ),
        "choice as a string": (make_request(tool_choice="auto"), "tool-choice"),
        "forced while thinking": (
            make_request(
                tool_choice={"type": "any"}, thinking={"type": "enabled", "budget_tokens": 1024}
            ),
            "tool-choice",
        ),
        "one id twice": (
            make_request(
                make_assistant_message(make_tool_use(), make_tool_use()),
                make_user_message(make_tool_result()),
            ),
            "invalid-call",
        ),
        "two results": (
            make_request(
                make_assistant_message(make_tool_use()),
                make_user_message(make_tool_result(), make_tool_result()),
            ),
            "orphan-result",
        ),
        "image in an error": (
            make_request(
                make_assistant_message(make_tool_use()),
                make_user_message(make_tool_result(content=[{"type": "image"}], is_error=True)),
            ),
            "invalid-result",
        ),
        "status and is_error": (
            make_request(
                make_assistant_message(make_tool_use()),
                make_user_message(make_tool_result(status="failed", is_error=True)),
            ),
            "invalid-result",
        ),
        "running with no wait": (
            make_request(
                make_assistant_message(make_tool_use()),
                make_user_message(make_tool_result(status="running")),
            ),
            "invalid-result",
        ),
        "undeclared reference": (
            make_request(
                make_assistant_message(make_tool_use()),
                make_user_message(
                    make_tool_result(content=[{"type": "tool_reference", "tool_name": "b"}])
                ),
            ),
            "invalid-result",
        ),
        "text while a server tool runs": (
            make_request(
                make_assistant_message(SEARCH_CALL, make_tool_use()),
                make_user_message(make_tool_result(), "Hi"),
            ),
            "results-not-first",
        ),
        "empty message": (
            make_request(make_assistant_message(""), make_user_message("Hi")),
            "blank-text",
        ),
        "blank system block": (make_request(system=[make_text_block(" ")]), "blank-text"),
        "role tool": (make_request({"role": "tool", "content": "9"}), "misplaced-block"),
        "built-in tool renamed": (
            make_request(tools=[{"type": "text_editor_20250728", "name": "str_replace_editor"}]),
            "tool-name",
        ),
        "built-in tool with no name": (
            make_request(tools=[{"type": "bash_20250124"}]),
            "tool-name",
        ),
        "server call with no result": (
            make_request(make_assistant_message(SEARCH_CALL), make_user_message("Hi")),
            "unanswered-call",
        ),
        "pending server tool is gone": (
            make_sendable_request(
                NEW_MODEL,
                make_assistant_message(SEARCH_CALL, make_tool_use()),
                make_user_message(make_tool_result()),
            ),
            "invalid-call",
        ),
        "running and undeclared": (
            make_request(
                make_assistant_message(make_tool_use(name="b")),
                make_user_message(make_tool_result(status="running")),
                tools=[make_tool(), WAIT_TOOL],
            ),
            "invalid-result",
        ),
        "image in a system message": (
            make_sendable_request(NEW_MODEL, make_system_message([{"type": "image"}])),
            "misplaced-block",
        ),
        "document in system": (make_request(system=[{"type": "document"}]), "misplaced-block"),
        "max_tokens as a word": (
            make_sendable_request(NEW_MODEL) | {"max_tokens": "n/a"},
            "malformed-request",
        ),
        "max_tokens as a fraction": (
            make_sendable_request(NEW_MODEL) | {"max_tokens": 0.5},
            "malformed-request",
        ),
        "stream as a word": (make_sendable_request(NEW_MODEL, stream="yes"), "malformed-request"),
        "stream event": (
            make_request(make_user_message({"type": "content_block_stop"})),
            "invalid-block",
        ),
        "no budget": (
            make_sendable_request(OLD_MODEL, thinking={"type": "enabled"}),
            "thinking-setting",
        ),
        "top effort with no thinking": (
            make_sendable_request(
                "claude-opus-5", thinking={"type": "disabled"}, output_config={"effort": "max"}
            ),
            "thinking-setting",
        ),
        "max_tokens in quotes": (
            make_sendable_request(NEW_MODEL, max_tokens="100"),
            "malformed-request",
        ),
        "negative max_tokens": (
            make_sendable_request(NEW_MODEL, max_tokens=-1),
            "malformed-request",
        ),
        "one stop sequence, not in a list": (
            make_sendable_request(NEW_MODEL, stop_sequences="END"),
            "malformed-request",
        ),
        "four markers and the request's": (
            make_request(system=[make_text_block("a", **CACHED)] * 4, **CACHED),
            "cache-control",
        ),
        "marker for a day": (
            make_request(cache_control={"type": "ephemeral", "ttl": "24h"}),
            "cache-control",
        ),
        "marker as a flag": (
            make_request(make_user_message(make_text_block("a", cache_control=True))),
            "cache-control",
        ),
        "cache marker on a tool": (
            {"tools": [make_tool() | {"cache_control": {"type": "forever"}}]},
            "cache-control",
        ),
        "blank stop sequence": (
            {"tools": [make_tool()], "stop_sequences": [" "]},
            "blank-stop-sequence",
        ),
        "name is not a string": (make_tool() | {"name": 5}, "malformed-request"),
    },
)
def test_invalid_request_has_one_error(source, rule):
    assert get_rule_names(migrate.check(source), "error") == [rule]


@parametrize_cases(
    "messages, rule",
    {
        "empty message": ([make_assistant_message(""), make_user_message("Hi")], "blank-text"),
        "blank block": ([make_user_message(make_text_block(" "))], "blank-text"),
        "prefill with a space": (
            [make_assistant_message(format_calls(format_invoke(v="a")) + " Well ")],
            "invalid-prefill",
        ),
        "no signature": (
            [
                make_assistant_message(THINKING_BLOCK | {"signature": ""}, "A"),
                make_user_message("B"),
            ],
            "invalid-block",
        ),
        "call's id": (
            [
                make_assistant_message(make_tool_use("a.b")),
                make_user_message(make_tool_result("a.b")),
            ],
            "invalid-call",
        ),
        "unanswered native call": (
            [make_assistant_message(make_tool_use()), make_user_message("Hi")],
            "unanswered-call",
        ),
        "text first": (
            [make_assistant_message(make_tool_use()), make_user_message("Hi", make_tool_result())],
            "results-not-first",
        ),
    },
)
def test_a_legacy_request_is_checked_as_it_is_sent(messages, rule):
    source = {
        "model": OLD_MODEL,
        "max_tokens": 9,
        "system": PROMPT,
        "messages": [make_user_message("Go"), *messages],
    }
    assert get_rule_names(migrate.check(source, allow_legacy=True), "error").count(rule) == 1


@pytest.mark.parametrize(
    "after", [[], [make_user_message("Well?")]], ids=["last", "before another turn"]
)
@pytest.mark.parametrize(
    "call", [format_invoke(v="a"), format_calls(format_invoke(v="a"))], ids=["bare", "wrapped"]
)
def test_a_leaked_call_is_one_finding(call, after):
    assert get_rule_names(migrate.check(make_request(make_assistant_message(call), *after))) == [
        "leaked-call"
    ]


@parametrize_cases(
    "source",
    {
        "request": NATIVE_REQUEST,
        "unknown parts": make_request(
            make_user_message({"type": "hologram"}),
            tools=[make_tool(), {"type": "browser_toolset_20260801"}],
            novel=1,
        ),
        "odd nested key": make_tool(v={"type": "object", "properties": {"a b": {}}}),
        "property named like a keyword": make_strict_tool(
            minimum="integer", oneOf={"type": "string", "pattern": r"[\b(?=]\\b"}
        ),
        "shared but not recursive": make_strict_tool(a={"$ref": "#/properties/b"}, b="string"),
        "another draft": make_tool()
        | {
            "input_schema": {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}
        },
        "results in two messages": make_request(
            make_assistant_message(make_tool_use("a"), make_tool_use("b")),
            make_user_message(make_tool_result("a")),
            make_user_message(make_tool_result("b")),
        ),
        "running": make_request(
            make_assistant_message(make_tool_use()),
            make_user_message(make_tool_result(status="running")),
            make_assistant_message("Wait."),
            make_user_message(make_tool_result()),
            tools=[make_tool(), WAIT_TOOL],
        ),
        "server tool": make_request(
            make_assistant_message(SEARCH_CALL, SEARCH_RESULT, "Hi"), make_user_message("Go")
        ),
        "system after a server result": make_sendable_request(
            NEW_MODEL, make_assistant_message(SEARCH_CALL, SEARCH_RESULT), make_system_message()
        ),
        "system that sets the effort": make_sendable_request(
            OLD_MODEL, make_system_message([], output_config={"effort": "low"})
        ),
        "added tool": make_sendable_request(
            NEW_MODEL,
            make_system_message(
                [
                    {
                        "type": "tool_addition",
                        "tool": {"type": "tool_definition", "definition": make_tool("b")},
                    }
                ]
            ),
            make_assistant_message(make_tool_use(name="b")),
            make_user_message(make_tool_result()),
        ),
        "prefill that the model takes": make_sendable_request(
            OLD_MODEL, make_assistant_message("Well")
        ),
        "transcript that ends in a space": make_request(make_assistant_message("Well ")),
        "forced on a model that takes it": make_sendable_request(
            "claude-haiku-5-5", tool_choice={"type": "any"}
        ),
        "a model that is not in the table": make_sendable_request(
            "claude-opus-9", tool_choice={"type": "any"}, thinking={"type": "deep"}
        ),
        "four markers in order": make_request(
            make_user_message(make_text_block("b", **CACHED)),
            system=[make_text_block("a", **CACHED_LONG)] * 3,
        ),
        "the request's marker on a marked block": make_request(
            make_user_message(make_text_block("b", **CACHED)),
            system=[make_text_block("a", **CACHED)] * 3,
            **CACHED,
        ),
        "paused server tool": make_sendable_request(
            NEW_MODEL, make_assistant_message(SEARCH_CALL), tools=[WEB_SEARCH]
        ),
        "settings of a template": make_sendable_request(
            NEW_MODEL, max_tokens="{{ n }}", stop_sequences="$STOPS", cache_control="{{ cache }}"
        ),
        "a beta's blocks": make_request(
            make_assistant_message({"type": "mcp_tool_use"}, "Hi"), make_user_message("Go")
        ),
        "empty last turn": make_request(make_assistant_message("")),
        "only messages": NATIVE_REQUEST["messages"],
        "prose": "Mention <function_calls> freely.",
    },
)
def test_valid_request_has_no_finding(source):
    assert migrate.check(source) == []


@parametrize_cases(
    "source, rule",
    {
        "retired model": (make_sendable_request("anthropic.claude-v2:1"), "retired-model"),
        "sampling": (make_sendable_request(NEW_MODEL, top_k=5), "sampling-setting"),
        "prefill": (make_sendable_request(NEW_MODEL, make_assistant_message("Well")), "prefill"),
        "prose about the syntax": (
            make_sendable_request(NEW_MODEL, system="Use <function_calls> tags."),
            "syntax-in-prose",
        ),
        "limits of an unknown model": (MANY_STRICT, "strict-complexity"),
        "limits of a new model": (
            make_sendable_request(NEW_MODEL, tools=MANY_OPTIONAL),
            "strict-complexity",
        ),
        "recursion on a new model": (
            make_sendable_request(NEW_MODEL, tools=[make_strict_tool(v={"$ref": "#"})]),
            "strict-complexity",
        ),
        "misspelled block type": (
            make_request(make_user_message({"type": "tool-result"})),
            "unknown-field",
        ),
        "field of a tool": (make_tool() | {"returns": "A time."}, "unknown-field"),
        "field of a text": (
            make_request(make_user_message(make_text_block("Hi", name="Ann"))),
            "unknown-field",
        ),
        "field of a message": (
            make_sendable_request(NEW_MODEL, make_user_message("Hi") | {"name": "Ann"}),
            "unknown-field",
        ),
        "misspelled setting": (
            make_sendable_request(NEW_MODEL, stop_sequence=["END"]),
            "unknown-field",
        ),
        "unknown setting": (make_sendable_request(NEW_MODEL, colour="red"), "unknown-field"),
        "stream on Bedrock": (
            make_request(
                make_user_message("Hi"), anthropic_version="bedrock-2023-05-31", stream=True
            ),
            "unknown-field",
        ),
        "another API's block": (
            make_request(make_user_message({"type": "image_url"})),
            "unknown-field",
        ),
        "results out of order": (
            make_request(
                make_assistant_message(make_tool_use("a"), make_tool_use("b")),
                make_user_message(make_tool_result("b"), make_tool_result("a")),
            ),
            "unusual-order",
        ),
        "history without tools": (
            make_sendable_request(
                NEW_MODEL,
                make_assistant_message(make_tool_use()),
                make_user_message(make_tool_result()),
            )
            | {"tools": []},
            "undefined-tool",
        ),
    },
)
def test_questionable_request_has_one_warning(source, rule):
    assert [(finding.rule, finding.severity) for finding in migrate.check(source)] == [
        (rule, "warning")
    ]


def test_message_count_is_limited():
    source = make_sendable_request(NEW_MODEL) | {"messages": [make_user_message("Hi")] * 100_001}
    assert get_rule_names(migrate.check(source)) == ["message-count"]


def test_legacy_use_is_an_error_unless_allowed():
    assert set(get_rule_names(migrate.check(LEGACY_REQUEST), "error")) == {
        "legacy-definition",
        "legacy-call",
        "legacy-result",
        "legacy-stop-sequence",
    }
    assert migrate.check(LEGACY_REQUEST, allow_legacy=True) == []


@parametrize_cases(
    "source, expected",
    {
        "example lacks an argument": (
            f"{PROMPT}Say {format_calls(format_invoke())}",
            ["invalid-arguments"],
        ),
        "misspelled call": (
            ACT_DEFINITION + format_calls(format_invoke("atc", v=1)),
            ["undefined-tool", "pending-call"],
        ),
        "unequal definitions": (
            ACT_DEFINITION + ACT_DEFINITION.replace("Acts", "Does"),
            ["duplicate-tool"],
        ),
        "ill-formed XML": (
            f'<?xml version="1.0"?>{ACT_DEFINITION}{ACT_DEFINITION.replace(">act<", ">b<")}',
            ["xml-schema"],
        ),
        "external entity": (
            '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e SYSTEM "absent.xml">]>'
            + ACT_DEFINITION.replace("Acts.", "&e;"),
            [],
        ),
    },
)
def test_allowed_legacy_use_is_still_validated(source, expected):
    assert get_rule_names(migrate.check(source, allow_legacy=True)) == expected


@given(strategies.values | strategies.requests())
def test_any_json_can_be_checked_and_every_finding_has_remedy(source):
    for variant in (
        source,
        {"tools": [source], "messages": [source], "tool_choice": source},
        make_tool(v=source) | {"strict": True},
        make_sendable_request(
            OLD_MODEL,
            make_user_message({"type": "image", "source": source, "cache_control": source}),
            thinking={"type": source},
        ),
        make_sendable_request(
            NEW_MODEL,
            make_system_message([{"type": "tool_addition", "tool": source}]),
            make_user_message(make_tool_result(status=source)),
        ),
    ):
        assert all(
            finding.cause and finding.remedy
            for finding in migrate.check(json.loads(json.dumps(variant)))
        )


@pytest.mark.parametrize(
    "name", ["recorded/accepted", "bfcl/tools", "mcp-github/tools", "tau-bench/requests"]
)
def test_request_accepted_by_api_has_no_error(name):
    assert [
        finding
        for row in read_shared_records(f"data/{name}.jsonl")
        for finding in migrate.check(row)
        if finding.severity == "error"
    ] == []


def test_request_rejected_by_api_has_matching_rule():
    reasons = {
        "too complex": "strict-complexity",  # The API documents no threshold.
        "too many": "strict-limit",
        "input_schema": "schema-root",
        "": "strict-schema",
    }
    for row in read_shared_records("data/recorded/rejected.jsonl"):
        message = row["error"]["message"].lower()
        expected = next(rule for substring, rule in reasons.items() if substring in message)
        assert expected in get_rule_names(migrate.check(row["request"])), message
