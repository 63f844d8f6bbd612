import json
from http.server import BaseHTTPRequestHandler

import jsonschema_rs
import pytest
from hypothesis import given

import migrate
from migrate.json_values.schemas import is_simple_schema
from migrate.json_values.validation import Validator
from tests.support import strategies
from tests.support.builders import make_tool, parametrize_cases
from tests.support.loopback import LoopbackServer

TAGGED = [
    {"type": "object", "properties": {"op": {"const": op}, "arg": {"$ref": "#/$defs/f"}}}
    for op in ("and", "or", "not", "any")
]
REQUIRES_B = {"required": ["b"]}


def list_violations(schema, value):
    return [
        (violation.path, violation.keyword, violation.key)
        for violation in Validator(schema).find_violations(value)
    ]


@parametrize_cases(
    "schema, value, expected",
    {
        "each missing key": (
            {"required": ["a", "b"]},
            {},
            [((), "required", "a"), ((), "required", "b")],
        ),
        "unknown key": (
            {
                "properties": {"a": {}},
                "patternProperties": {"^x": {}},
                "additionalProperties": False,
            },
            {"a": 1, "x1": 1, "b": 1},
            [((), "additionalProperties", "b")],
        ),
        "by pattern": (
            {"patternProperties": {"^x": {"type": "string"}}},
            {"x": 1},
            [(("x",), "type", "")],
        ),
        "in a map": (
            {"additionalProperties": {"items": {"enum": [1]}}},
            {"a": [1, 2]},
            [(("a", 1), "enum", "")],
        ),
        "nearest branch": ({"anyOf": [{"type": "null"}, REQUIRES_B]}, {}, [((), "required", "b")]),
        "two branches": ({"oneOf": [{}, {}]}, 1, [((), "oneOf", "")]),
        "beside a bad pattern": (
            {"properties": {"a": {"pattern": "("}}} | REQUIRES_B,
            {"a": ""},
            [((), "required", "b")],
        ),
        "beside a bad key pattern": (
            {"patternProperties": {"(": {}}, "additionalProperties": False} | REQUIRES_B,
            {"a": 1},
            [((), "required", "b")],
        ),
        "beside a bad reference": (
            {"properties": {"a": {"$ref": "#/x"}}} | REQUIRES_B,
            {},
            [((), "required", "b")],
        ),
        "backtracking pattern": ({"pattern": "^(a+)+$"}, "a" * 5000 + "!", [((), "pattern", "")]),
        "backtracking backreference": (
            {"pattern": r"^(a*)*\1b$"},
            "a" * 5000,
            [((), "pattern", "")],
        ),
        "backtracking key pattern": (
            {"patternProperties": {"^(a+)+$": {}}, "additionalProperties": False},
            {"a" * 50 + "!": 1},
            [((), "additionalProperties", "a" * 50 + "!")],
        ),
        "repeat in a long list": (
            {"uniqueItems": True},
            [{"n": min(n, 50_000)} for n in range(50_002)],
            [((), "uniqueItems", "")],
        ),
        "reference to itself": ({"$ref": "#"}, 1, []),
        "half a surrogate pair": ({"type": "string"}, "\ud800", []),
    },
)
def test_a_violation_has_path_and_keyword(schema, value, expected):
    assert list_violations(schema, value) == expected


def test_a_wrong_leaf_deep_in_a_recursive_union_is_found():
    schema = {"$ref": "#/$defs/f", "$defs": {"f": {"anyOf": [*TAGGED, {"type": "string"}]}}}
    value = 7
    for _ in range(50):
        value = {"arg": value, "op": "any"}
    [violation] = Validator(schema).find_violations(value)
    assert (violation.path, violation.message) == (
        ("arg",) * 50,
        '7 is not of type "object" or "string"',
    )


def test_over_the_budget_a_violation_is_reported_without_detail():
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(16)}
    schema = {"allOf": [{"$ref": "#/$defs/d0"}, REQUIRES_B], "$defs": doubling | {"d16": {}}}
    assert list_violations(schema, {}) == [((), "", "")]


@pytest.fixture
def server():
    """Serve an unsatisfiable schema, and record the requested paths."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requested_paths.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"false")

    with LoopbackServer(Handler) as http_server:
        http_server.requested_paths = []
        yield http_server


def test_a_reference_is_never_fetched(server, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(False))
    for uri in (f"http://127.0.0.1:{server.server_port}/a.json", (tmp_path / "a.json").as_uri()):
        schema = {"properties": {"a": {"$ref": uri}}} | REQUIRES_B
        assert list_violations(schema, {"a": 1}) == [((), "required", "b")]
    assert server.requested_paths == []


@given(
    strategies.schemas
    | strategies.values.map(lambda v: {"type": v})
    | strategies.values.map(lambda v: {"required": v, "items": v})
)
def test_a_plain_schema_is_valid(schema):
    assert not is_simple_schema(schema) or jsonschema_rs.meta.is_valid(schema)


def test_the_violations_of_a_schema_come_in_a_fixed_order():
    names = ["e", "b", "d", "a", "c", "f"]
    findings = migrate.check(make_tool(**{name: {"type": "word"} for name in names}))
    assert [finding.span.path[-2] for finding in findings] == sorted(names)
