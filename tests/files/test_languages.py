"""Tests of string decoding in each supported language."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrate.files.source import generic
from tests.support.builders import parametrize_cases
from tests.support.command import run_cli_in_process as run
from tests.support.command import write_files

HEAD = "<tool_description><tool_name>f</tool_name><description>"
TAIL = "</description></tool_description>"

# In each source « and » stand for the tags around a description. Then comes what it must read as.
READABLE_SOURCES = {
    "escapes.js": (r'p = "«\x41\u00e9\u{1F600}\ud83d\ude00\d\'»"', "Aé😀😀d'"),
    "continued.js": ("p = '«a \\\nb»'", "a b"),
    "regex.js": ('const re = /"/; p = "«a" +\n  "b»";', "ab"),
    "comments.js": ('p = "«a" /* "x" */ + // it\'s\n  "b»"', "ab"),
    "raw.js": (r"p = String.raw`«C:\new»`", r"C:\new"),
    "nested.ts": ("const a = `${x ? `}` : '`'}`, p = `«a\\`b»`", "a`b"),
    "space.js": ('p = ["«a", "b", "c»"].join(" ")', "a b c"),
    "empty.js": ('p = [\n  "«a",\n  "b»",\n].join("")', "ab"),
    "added.js": ('let p = "«a";\np += "b";\np += "c»";', "abc"),
    "once.js": ('p = "«x x»".replace("x", "y")', "y x"),
    "all.js": ('p = ("«x " + "x»").replaceAll("x", "y").replace(" ", "-")', "y-y"),
    "filled.js": ('p = "«a» {day}".replace(" {day}", new Date().toString())', "a"),
    "view.tsx": ("const v = <p>it's</p>;\nconst p = `«a\\tb»`;", "a\tb"),
    "page.vue": ("<p>it's</p><script>const p = '«a\\tb»'</script>", "a\tb"),
    "app.js.j2": (r'p = "«a\tb»"', "a\tb"),
    "single.php": (r"<?php $p = '«C:\new\\ it\'s»';", "C:\\new\\ it's"),
    "double.php": (r'<?php $p = "«a\t\d" . "\xc3\xa9»";', "a\t\\dé"),
    "nowdoc.php": ("<?php $p=<<<'X'\n  «it's \\n»\n  X;\n$q = 'a';", "it's \\n"),
    "implode.php": ("<?php $p = implode(' ', ['«a', 'b»']);", "a b"),
    "single.rb": (r"p = '«a\n\'»'", "a\\n'"),
    "heredoc.rb": ("p = <<~XML.strip\n  «a\\tb\n  c»\nXML\n", "a\tb\nc"),
    "raw-heredoc.rb": ("p = <<-'XML'\n«a\\tb»\n  XML\n", "a\\tb"),
    "percent.rb": (r"p = %q(«a (b) \n»)", "a (b) \\n"),
    "quote.pl": (r"$p = q{«a\n} . qq(\tb»);", "a\\n\tb"),
    "raw.go": ('var p = `«C:\\new` + "\\t`" + `»`', "C:\\new\t`"),
    "join.go": ('var p = strings.Join([]string{"«a", "b»"}, "-")', "a-b"),
    "raw.rs": ('let p = r##"«"#a" \\n»"##;', '"#a" \\n'),
    "continued.rs": ('let p = "«a \\\n     b\\u{e9}»";', "a bé"),
    "concat.rs": ('const P: &str = concat!("«a", "b»");', "ab"),
    "format.rs": ('let p = format!("«a {{ b }}»");', "a { b }"),
    "Block.java": ('String p = """\n    «a \\\n    b\\101»\n    """;', "a bA"),
    "Builder.java": ('b.append("«a").append("b");\nb.append("c»");', "abc"),
    "Join.java": ('String p = String.join(" ", "«a", "b»");', "a b"),
    "verbatim.cs": ('var p = @"«C:\\new ""a""»";', 'C:\\new "a"'),
    "raw.cs": ('var p = """\n  «"a" \\n»\n  """;', '"a" \\n'),
    "lines.cs": ('b.AppendLine("«a");\nb.Append("b");\nb.AppendLine("c»");', "a\nbc"),
    "raw.kt": ('val p = """«C:\\new»""".trimIndent()', "C:\\new"),
    "margin.scala": ('val p = """«a\n   |b»""".stripMargin', "a\nb"),
    "raw.swift": ('let p = #"«"a" \\n \\#t.»"#', '"a" \\n \t.'),
    "adjacent.c": ('char *p = "«a" /* b */\n  "\\303\\251»";', "aé"),
    "raw.cpp": ('auto p = R"x(«)" \\n»)x";', ')" \\n'),
    "raw.dart": ("var p = r'«\\n' '\\tb»';", "\\n\tb"),
    "sigil.ex": ('p = ~S(«\\n) <> "\\tb»"', "\\n\tb"),
    "long.lua": ('p = [==[«]] \\n]==] .. "\\65»"', "]] \\nA"),
    "quotes.sh": ("P='«it'\"'\"'s \\n»'", "it's \\n"),
    "heredoc.sh": ("cat <<EOF\n«a\\n \\`»\nEOF\n", "a\\n `"),
    "backtick.ps1": ('$p = "«C:\\new`t""a""»"', 'C:\\new\t"a"'),
    "doubled.sql": ("insert into t values ('«it''s' || ' \\n»');", "it's \\n"),
    "literal.toml": ("p = '''\n«C:\\new»'''", "C:\\new"),
    "paste.r": ('p <- paste0("«a", "\\tb»")', "a\tb"),
    "str.clj": ('(def p (str "«a" "\\tb»"))', "a\tb"),
    "heredoc.tf": ("p = <<-EOT\n  «a\\n»\n  EOT\n", "a\\n"),
    "old.py": ('print "old"\np = ur"«\\d" "\\tb»"', "\\d\tb"),
    "body.sh": ("""curl -d '{"system": "«a\\tb \\"c\\"»"}'""", 'a\tb "c"'),
    "Characters.java": (
        """b.append("«a").append(' ').append("b").append('\\n').append("c»");""",
        "a b\nc",
    ),
    "blank-line.cs": ('b.Append("«a");\nb.AppendLine();\nb.AppendLine("b»");', "a\nb"),
    "value.cs": ('b.AppendLine("«a"); b.AppendLine(x); b.Append("b»");', "a\n{x}\nb"),
    "push.rs": ("""s.push_str("«a"); s.push('\\n'); s.push_str("b»");""", "a\nb"),
    "build.kt": ('val p = buildString {\n appendLine("«a")\n append("b»")\n}', "a\nb"),
    "stream.cpp": ('out << "«a" << x << "b»";', "a{x}b"),
    "filled.java": ('String p = String.format("«5%% a%nb»");', "5% a\nb"),
    "formatted.java": ('String p = "«5%%»".formatted();', "5%"),
    "write.rs": ('write!(out, "«a {{ b }}»");', "a { b }"),
    "indoc.rs": ('let p = indoc! {"\n    «a\n    b»\n"};', "a\nb"),
    "indent.kt": ('val p = """\n  «${\'$\'} a\n  b»\n""".trimIndent()', "$ a\nb"),
    "eol.php": ("<?php $p = '«a' . PHP_EOL . 'b»';", "a\nb"),
    "printf.sh": (r"printf '«a\n5%%»'", "a\n5%"),
    "echo.sh": (r"echo -e '«a\n5%%»'", "a\n5%%"),
    "apostrophe.sh": (r"P='«it'\''s»'", "it's"),
    "plain.cfg": ('prompt = «it\'s "plain"»', 'it\'s "plain"'),
}
UNREADABLE_SOURCES = {
    "escape.hs": r'p = "«a\tb»"',
    "joined.vb": 'p = "«a" & _\n  "b»"',
    "macro.c": '#define P "«a" \\\n  "b»"',
    "bad-escape.js": r'p = "«\uzzzz»"',
    "bad-escape.go": r'var p = "«\d»"',
    "unknown-separator.js": 'p = ["«a", "b»"].join(separator)',
    "regex-replace.js": 'p = "«a»".replace(/a/g, "b")',
    "conditional.js": 'p = `<tools>${isAdmin ? `«a»` : ""}</tools>`',
    "upper.pl": r'$p = "«\Uloud»";',
}


def expand_tags(source):
    return source.replace("«", HEAD).replace("»", TAIL)


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    sources = {name: source for name, (source, _) in READABLE_SOURCES.items()} | UNREADABLE_SOURCES
    files = {f"{name}/{name}": expand_tags(source) for name, source in sources.items()}
    directory = write_files(tmp_path_factory.mktemp("languages"), files)
    result = run("convert", ".", "--only", "tools", "--out", "out", cwd=directory)
    return directory / "out", result.stderr


@pytest.mark.parametrize("name", READABLE_SOURCES)
def test_a_string_is_read_by_its_languages_rules(converted, name):
    [path] = (converted[0] / name).iterdir()
    assert [tool["description"] for tool in json.loads(path.read_bytes())["tools"]] == [
        READABLE_SOURCES[name][1]
    ]


@pytest.mark.parametrize("name", UNREADABLE_SOURCES)
def test_a_string_that_cant_be_read_gives_no_tool_and_says_so(converted, name):
    out, stderr = converted
    [finding] = (line for line in stderr.splitlines() if line.startswith(f"{name}/"))
    assert (finding.endswith("[unreadable-code]"), (out / name).exists()) == (True, False)
    assert "run --model MODEL --record" in stderr


@pytest.mark.parametrize(
    "source", ['let p = "«a"; log += "b"; p += "»";', 'p.append("«a"); log.append("b»");']
)
def test_what_is_added_to_another_variable_is_no_part_of_a_string(source):
    first, *_ = generic.read(expand_tags(source), path="a.js").excerpts
    assert first.source == expand_tags("«a")


def test_a_builders_list_with_computed_items_is_reported():
    source = 'stop = "</function_calls>"; t = new Tool("f", "A.", [...more, {name: "v"}], run)'
    document = generic.read(source, path="a.js")
    assert [problem.rule.name for problem in document.problems] == ["unreadable-code"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cs"]), max_size=20), st.booleans())
@pytest.mark.parametrize("path", ["a.js", "a.ts"])
def test_any_json_string_is_the_same_in_javascript(path, text, only_ascii):
    source = f"p = {json.dumps(HEAD + text + TAIL, ensure_ascii=only_ascii)};"
    assert [excerpt.source for excerpt in generic.read(source, path=path).excerpts] == [
        HEAD + text + TAIL
    ]


@parametrize_cases(
    "name, source",
    {
        "an object": (
            "a.ts",
            'const tools = [{name: "f", description: "A " + "tool.", parameters: [\n'
            '  {name: "v", type: "int", required: false}]}];',
        ),
        "a call": ("a.js", 'build("f", "A tool.", [{name: "v", type: "int", required: false}])'),
        "PHP": (
            "a.php",
            "<?php $t = ['name' => 'f', 'description' => 'A tool.',\n"
            "  'parameters' => [['name' => 'v', 'type' => 'int', 'required' => false]]];",
        ),
        "Ruby": (
            "a.rb",
            "t = {:name => 'f', description: 'A tool.',\n"
            "  parameters: [{name: 'v', type: 'int', required: false}]}",
        ),
    },
)
def test_literals_given_to_a_builder_are_tools(tmp_path, name, source):
    write_files(tmp_path, {name: f'{source};\nstop = "</function_calls>";'})
    schema = {"type": "object", "properties": {"v": {"type": "integer"}}}
    assert run("convert", name, "--only", "tools", cwd=tmp_path).json == {
        "tools": [{"name": "f", "description": "A tool.", "input_schema": schema}]
    }


@parametrize_cases(
    "name, branch",
    {
        "Python's if": ("a.py", 'if is_admin:\n    p += "«a»"'),
        "Python's expression": ("a.py", """q = f'{p}{"«a»" if is_admin else ""}'"""),
        "an if": ("a.js", 'if (user.isAdmin) {\n  p += "«a»";\n}'),
        "a condition": ("a.js", 'q = isAdmin ? "«a»" : "";'),
        "a list": ("a.rb", 'if admin\n  tools << "«a»"\nend'),
    },
)
def test_a_tool_in_a_branch_does_not_go_live_with_the_others(tmp_path, name, branch):
    write_files(
        tmp_path, {name: expand_tags('p = "«a»"\n').replace(">f<", ">g<") + expand_tags(branch)}
    )
    result = run("convert", name, "--write", "--allow-dirty", cwd=tmp_path)
    tools_file = json.loads((tmp_path / "a.tools.json").read_bytes())
    assert [tool["name"] for tool in tools_file["tools"]] == ["g"]
    assert "'f' is defined in a branch" in result.stderr


JSX = (
    "const a = <Tools><Tool>{tool}</Tool></Tools>;\n"
    "const b = <Functions><Function>{items.map(f => <Name>{f.name}</Name>)}</Function>\n"
    '  <Invoke name="x" onClick={() => log("a\\n")} /></Functions>;\n'
)
GENERICS_AND_JSX = {
    "reference.h": 'class A : public Reference<Function> {\n  char *s = "a\\n";\n};',
    "vector.cpp": 'std::vector<tool_description> all() {\n  puts("a\\n");\n}',
    "list.kt": 'fun all(): List<Tool> { return f<Function>("a\\n") }',
    "turbofish.rs": 'fn f() -> Vec<Tool> { parse::<Function>("a\\n") }\nimpl A<Function> {}',
    "cast.ts": 'const f = <Function>{ name: "a\\n" };\nlet p: Promise<Result>;',
    "generator.js": "out = `class A extends B<Function> {\\n}`.replace(/A/g, name)",
    "unknown.zig": 'class A : Ref<Function> {\n  s = "a\\n";\n}',
    "view.tsx": JSX,
    "view.vue": JSX,
    "view.astro": JSX,
    "list.jsx": "<Tools><Tool><Name>Saw</Name><Description>Cuts.</Description></Tool></Tools>",
}


@pytest.mark.parametrize("command", [("check",), ("convert", "--diff")])
def test_generics_and_jsx_give_no_finding(tmp_path, command):
    result = run(*command, ".", cwd=write_files(tmp_path, GENERICS_AND_JSX))
    assert [name for name in GENERICS_AND_JSX if name in result.stdout + result.stderr] == []


@parametrize_cases(
    "source",
    {
        "capitalized JSON": '<Tools><Tool>{"name": "f", "description": "A", '
        '"parameters": {"type": "object"}}</Tool></Tools>',
        "directly after a word": f"tools{HEAD}a{TAIL}",
    },
)
def test_a_definition_that_resembles_generics_is_read(source):
    [excerpt] = generic.read(source, path="a.cfg").excerpts
    assert excerpt.source == source.removeprefix("tools")


@pytest.mark.parametrize("name", ["a.vb", "a.hs", "a.ml", "a.fs", "a.nix", "a.jsonnet"])
def test_an_unsupported_programming_language_exports_no_tool(tmp_path, name):
    write_files(tmp_path, {name: expand_tags('p = if admin then "«a»" else none\n')})
    result = run("convert", ".", "--write", "--allow-dirty", cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert "[unreadable-code]" in result.stderr
