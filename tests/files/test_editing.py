"""Any change to a file's data can be made in its text."""

import io
import json
import tracemalloc

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from migrate.files.formats import read_document
from migrate.files.io.fast_json import format_json_fast
from migrate.text.edits import apply_edits

scalars = (
    st.none()
    | st.integers(2, 4)
    | st.sampled_from(["a", "no", "a\nb\n", "# c", "- d", "天", 1e-07])
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abcd"), inner),
    max_leaves=8,
)
documents = st.dictionaries(st.sampled_from("abcd"), values, min_size=1)


def dump_yaml(data):
    output = io.StringIO()
    writer = YAML()
    writer.version = (1, 1)
    writer.dump(data, output)
    return output.getvalue()


@pytest.mark.parametrize(
    ("kind", "dump"),
    [
        ("json", json.dumps),
        ("json", lambda data: json.dumps(data, indent=1)),
        ("yaml", dump_yaml),
        ("yaml", json.dumps),
        ("yaml", lambda data: json.dumps(data, indent=1).replace("\n", " # note\n")),
        ("yaml", lambda data: dump_yaml(data).rstrip()),
        ("yaml", lambda data: dump_yaml(data).replace("\n", " # a - note\r\n")),
    ],
)
@given(old=documents, new=documents)
def test_an_edit_reads_back_as_the_new_data(kind, dump, old, new):
    # YAML 1.1 takes JSON's 1e-07 for a string, and an edit leaves the source's spelling alone.
    source = dump(old).replace("1e-07", "1.0e-07") if kind == "yaml" else dump(old)
    document = read_document(kind, source, named=False)
    edited = apply_edits(document.text, document.layout.compute_edits(document.data, new, {}))
    assert (json.loads if kind == "json" else yaml.safe_load)(edited) == new
    assert document.layout.verify_edited_text(edited, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a: 1\nb: 2\n", "b: 2\n"),
        ("- a: 1\n  # c\n  b: 2\n", "- # c\n  b: 2\n"),
        ("a: >\n  b\n  c\n\n  d\n", "a: >-\n  b\n  c\n"),
    ],
)
def test_edit_is_minimal(old, new):
    document = read_document("yaml", old, named=False)
    assert (
        apply_edits(old, document.layout.compute_edits(document.data, yaml.safe_load(new), {}))
        == new
    )


block_lines = st.lists(
    st.sampled_from(["a", "b c", "", " ", "  d", "\te", "# f", "g "]), max_size=6
)


@given(
    header=st.sampled_from(["|", ">", "|-", ">-", "|+", ">+", "|2", ">2-", ">+2 # c", "!x &y |"]),
    old=block_lines,
    new=st.builds(str.__add__, block_lines.map("\n".join), st.sampled_from(["", "\n", "\n\n"])),
    line_ending=st.sampled_from(["\n", "\r\n"]),
)
def test_a_block_scalar_reads_back_as_any_new_text(header, old, new, line_ending):
    lines = [f"- p: {header}", "    first", *(f"    {line}" for line in old), "  q: 1", ""]
    document = read_document("yaml", line_ending.join(lines), named=False)
    data = [{"p": new, "q": 1}]
    edited = apply_edits(document.text, document.layout.compute_edits(document.data, data, {}))
    assert yaml.load(edited, yaml.BaseLoader) == [{"p": new, "q": "1"}]


@pytest.mark.parametrize(
    ("kind", "source", "wrongly_edited"),
    [
        ("json", '{"a": 1.10}', '{"a": 1.1}'),
        ("json", '{"a": 1}', '{"a": true}'),
        ("json", '{"a": 1}', '{"a": 1,}'),
        ("yaml", "a: !ENV KEY", "a: KEY"),
        ("yaml", "a: '1'", "a: 1"),
        ("yaml", "a: 1", "a: '1'"),
        ("yaml", "a: '2024-01-01'", "a: 2024-01-01"),
        ("yaml", "a: 1", "a: 1\nb: 2"),
        ("yaml", "a: [1]", "a: [1"),
        ("yaml", "a: [1]", "a: 1"),
        ("yaml", "a: {{ b }}", "a: {{ b }: 1}"),
        ("yaml", "a: 1", "a: 1\n---\na: 1"),
        ("yaml", "a: &x 1\nb: *x", "a: 1\nb: *x"),
        ("yaml", "a: &x [1]\nb: [2]", "a: &x [1]\nb: *x"),
        ("yaml", "a: [[1]]", "a: &x [*x]"),
        ("yaml", "a: {b: 1}", "a: &x {<<: *x}"),
        ("yaml", "&x a\n---\na", "&x a\n---\n*x"),
        ("yaml", "a\n---\na", "a"),
        ("yaml", "a: [1, 2]", "a: [1]"),
        ("yaml", "a: [1]", "a: [1, 2]"),
        ("yaml", "a: 1\nb: 2", "a: 1\na: 1"),
        ("yaml", "a: 1\na: 1", "a: 2\na: 1"),
        ("yaml", "a: !ENV KEY", "a: !ENV KEY\na: KEY"),
        ("yaml", "a: !ENV KEY\nb: !ENV KEY", "a: &x !ENV KEY\nb: *x"),
        ("yaml", "a: !Set [1]", "a: [1]"),
        ("yaml", "<<: {a: 1}\nb: 2", "<<: {a: 1, c: 3}\nb: 2"),
        ("yaml", "<<: {a: 1}\nb: 2", "<<: {b: 2}\nb: 2"),
        ("yaml", "<<: [{a: 1}, {a: 2}]", "<<: [{a: 2}, {a: 1}]"),
        ("yaml", "a: 1\n<<: {a: 2}", "a: 2\n<<: {a: 1}"),
        ("yaml", "<<: {a: 1}", "'<<': {a: 1}"),
        ("yaml", "a: 1", "[a]: 1"),
        ("yaml", "a: { {b}: 1, c: 2 }", "a: { {b}: 1, d: 2 }"),
    ],
)
@pytest.mark.parametrize("padding", [0, 2**17], ids=["short", "long"])
def test_a_wrong_edit_does_not_pass_verification(kind, source, wrongly_edited, padding):
    document = read_document(kind, source, named=False)
    assert document.layout.verify_edited_text(source + " " * padding, document.data)
    assert not document.layout.verify_edited_text(wrongly_edited + " " * padding, document.data)


@pytest.mark.parametrize("padding", [0, 2**17], ids=["short", "long"])
@pytest.mark.parametrize("count", range(2, 12))
def test_a_value_that_is_expected_many_times_is_verified_each_time(count, padding):
    """Reuse of a freed node's address depends on `count`."""
    valid, invalid = "---\n&r {s: {k: 1}}\n", "---\n&r {s: {k: 2}}\n"
    layout = read_document("yaml", valid * count, named=False).layout
    shared = {"k": 1}
    data = [{"s": shared} for _ in range(count)]
    assert layout.verify_edited_text(valid * count + " " * padding, data)
    assert not layout.verify_edited_text(valid * (count - 1) + invalid + " " * padding, data)


@pytest.mark.parametrize(
    "entry",
    ["k#:\n  name: v#\n  on: true\n", "k#: {id: #, tags: [a, b]}\n", "k#: [#, 1, 2, 3, 4, 5]\n"],
)
def test_long_yaml_is_edited_and_verified_without_a_tree_of_nodes(entry):
    text = "".join(entry.replace("#", str(index)) for index in range(6000)) + "p: |\n  old\n"
    read_document("yaml", "a: 1", named=False).layout.verify_edited_text(
        "a: 1", {}
    )  # Imports don't count.
    tracemalloc.start()
    try:
        document = read_document("yaml", text, named=False)
        data = document.data | {"p": "new\n"}
        edited = apply_edits(text, document.layout.compute_edits(document.data, data, {}))
        assert document.layout.verify_edited_text(edited, data)
        assert tracemalloc.get_traced_memory()[1] < 30 * len(text)
    finally:
        tracemalloc.stop()


@given(
    value=values | st.integers() | st.dictionaries(st.text(), st.text() | st.just("\ud83d")),
    indent=st.sampled_from([None, 2]),
)
def test_bulk_json_has_the_layout_of_the_standard_library(value, indent):
    expected = json.dumps(value, indent=indent, ensure_ascii=False)
    assert format_json_fast(value, indent=indent) == expected.replace("1e-07", "1e-7")
