"""A definition that a program uses only under a condition is not a live tool."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrate.files.source import generic
from tests.support.command import run_cli_in_process, write_files

# LIVE and GATED stand for string literals with a definition of that name.
PROGRAMS = [
    ("py", "T = [{'xml': LIVE, 'enabled': True}, {'xml': GATED, 'enabled': False}]"),
    ("py", "T = [Entry(LIVE), Entry(GATED, disabled=True)]"),
    ("py", "T = [(GATED, False)]\np = LIVE + ''.join(t for t, on in T if on)"),
    ("ts", "const t = [{xml: LIVE, enabled: true}, {xml: GATED, 'enabled': false}];"),
    ("ts", "const A = GATED;\nconst B = LIVE;\nfunction f(a) {\n  if (a) t.push(A);\n}"),
    ("js", "const B = LIVE;\nif (a) {\nlog('}');\nconst A = GATED;\n}"),
    ("js", "const B = LIVE;\nif (a) {\nlog(/}/); // }\nconst A = GATED;\n}"),
    ("js", "const B = LIVE;\nif (!a) return;\nconst A = GATED;"),
    ("js", "const B = LIVE;\n/*\nf();\nconst A = GATED;\n*/"),
    ("js", "const B = LIVE;\n// a\n// GATED\nconst c = 1;"),
    ("go", "const A = GATED;\nconst B = LIVE;\nfunc f() {\n\tif a { p += A }\n}"),
    ("py", "A = GATED\nB = LIVE\ndef f(a):\n    if a:\n        t.append(A)"),
    ("kt", "val t = listOf(Entry(GATED, enabled = false), LIVE)"),
    ("kt", "val t = listOfNotNull(LIVE, GATED.takeIf { a })"),
    ("clj", "(def p (str LIVE #_GATED))"),
    ("clj", "(comment (def q GATED))\n(def p LIVE)"),
    ("rb", "p = LIVE\n__END__\nRAW"),
    ("sh", ": <<'OFF'\nRAW\nOFF\nP=LIVE"),
    ("rs", "#[cfg(test)]\nconst A: &str = GATED;\nconst B: &str = LIVE;"),
    ("rs", "fn f() { let t = [a.then(|| GATED), Some(LIVE)]; }"),
    ("js", "let p = LIVE;\nif (admin) {\n  log('a');\n  p += GATED;\n}"),
    ("js", "if (a) { f() } else { p += GATED }\np += LIVE"),
    ("js", "if (a) p += GATED;\np += LIVE;"),
    ("js", "if (a)\np += GATED\np += LIVE"),
    ("js", "if(a){p+=GATED}p+=LIVE"),
    ("js", "const p = [a ? GATED : '', LIVE]"),
    ("js", "const p = a\n  ? ''\n  : GATED\nconst q = LIVE"),
    ("js", "send({tools: a && GATED, system: LIVE})"),
    ("js", "switch (r) {\ncase 1:\n  t.push(GATED);\n  break;\n}\nt.push(LIVE);"),
    ("js", "try { f() } catch (e) { p += GATED }\np += LIVE"),
    ("js", "roles.forEach(r => { p += GATED })\np += LIVE"),
    ("js", "function f(a) {\n  let p = LIVE;\n  if (!a) return p;\n  return p + GATED;\n}"),
    ("js", "function f(a) {\n  if (!a) { return }\n  g(GATED)\n}\nconst q = LIVE"),
    ("js", "const A = GATED, B = LIVE;\nlet p = B;\nif (a) p += A;\nwhile (1) send({system: p})"),
    ("js", "const A = GATED;\nconst B = LIVE;\nsend(`${B}${a ? A : ''}`)"),
    ("js", "function extra() { return GATED }\nlet p = LIVE\nif (a) p += extra()"),
    ("js", "if (require.main === module) {\n  send(LIVE)\n}\n// GATED"),
    ("js", "const A = GATED, B = LIVE\nif (a) t.push(A)\nmodule.exports = { A, B }"),
    ("js", "const S = LIVE, A = GATED\nif (q) { ask(S, q); t.push(A) }"),
    ("js", "const t = [LIVE];\na && t.push(GATED);"),
    ("js", "const T = {admin: GATED};\nconst p = LIVE + T[role];"),
    ("js", "let A = 'a';\nA += GATED;\nlet p = LIVE;\nif (a) p = util.format('%s', A);"),
    ("py", "T = {'admin': GATED}\np = LIVE + T.get(role, '')"),
    ("py", "class A:\n    X = GATED\n    def f(s, p=LIVE):\n        return p + s.X if s.a else p"),
    ("ts", "const A: string = GATED;\nfunction f(a?: string, b = LIVE) { if (a) t.push(A) }"),
    ("go", "func f() {\n\tif v, ok := m[k]; ok {\n\t\tp += GATED\n\t}\n\tp += LIVE\n}"),
    ("go", "func f() {\n\tfor i := 0; i < n; i++ {\n\t\tb.WriteString(GATED)\n\t}\n\tp := LIVE\n}"),
    ("rs", "impl A for B { fn f() { let p = LIVE; match r { R::A => t.push(GATED), _ => {} } } }"),
    ("java", "class A { void f() { b.append(LIVE);\nif (a)\n{\n g();\n b.append(GATED);\n} } }"),
    ("cs", "string? p = LIVE;\n#if ADMIN\np += GATED;\n#endif\n"),
    ("h", "#ifndef A_H\n#define A_H\nchar *p = LIVE;\n#ifdef X\nchar *q = GATED;\n#endif\n#endif"),
    ("kt", "val q = when (r) {\n  1 -> GATED\n  else -> x\n}\nval p = LIVE"),
    ("scala", "val q = r match {\n  case 1 => GATED\n}\nval p = LIVE"),
    ("swift", "func f() {\n  var p = LIVE\n  guard a else { return p }\n  return p + GATED\n}"),
    ("dart", "var t = [if (a) GATED, LIVE];"),
    ("php", "<?php if ($a):\n$x = 1;\n$p .= GATED;\nendif;\n$p .= LIVE;"),
    ("php", "<?php $x = GATED; $p = LIVE; if ($a) { $p .= $x; } send($p);"),
    ("rb", "p = LIVE\np += GATED if admin?\n"),
    ("rb", "t << GATED unless guest\nt << LIVE"),
    ("rb", "t << <<~X if a\n  RAW\nX\nt << LIVE"),
    ("rb", "case r\nwhen 1\n  f\n  t << GATED\nend\nwhile a do\n  f\nend\nt << LIVE"),
    ("rb", "def f\n  return x unless a\n  t << GATED\nend\ndef g\n  LIVE\nend"),
    ("rb", "rs.each do |r|\n  t << GATED\nend\nt << LIVE"),
    ("pl", "$p = LIVE;\n$p .= GATED if $a;"),
    ("lua", "for i = 1, n do\n  f()\n  p = p .. GATED\nend\nq = LIVE"),
    ("lua", "if a then\nf()\nelse\np = p .. GATED\nend\nq = LIVE"),
    ("ex", "q = if a, do: GATED, else: x\np = LIVE"),
    ("ex", "def f(r) do\n  q = case r do\n    :a -> GATED\n  end\n  LIVE\nend"),
    ("jl", "if a\n  x = v[end]\n  p *= GATED\nend\nq = LIVE"),
    ("r", "q <- if (a) GATED else x\np <- LIVE"),
    ("clj", "(def q (when-not a\n GATED))\n(def p LIVE)"),
    ("sh", "if [ -n $A ]; then\nf\nQ=GATED\nfi\nP=LIVE"),
    ("sh", "case $r in\n  a) Q=GATED ;;\nesac\nP=LIVE"),
    ("sh", "for r in a b; do\nQ=GATED\ndone\nP=LIVE"),
    ("ps1", "If ($a) {\n  $q = GATED\n}\n$p = LIVE"),
    ("sql", "SELECT CASE WHEN a THEN GATED END, x;\nSELECT LIVE;"),
    ("tf", "locals {\n  admin_prompt = var.a ? GATED : x\n  system_prompt = LIVE\n}"),
    ("py", "p = LIVE\nfor r in roles:\n    p += GATED"),
    ("py", "p = LIVE\ntry:\n    f()\nexcept E:\n    p += GATED"),
    ("py", "p = LIVE\nmatch r:\n    case 1:\n        p += GATED"),
    ("py", "def f(a):\n    p = LIVE\n    if not a:\n        return p\n    return p + GATED"),
    ("py", "A = GATED\np = LIVE\nif a:\n    p += A\nwhile True:\n    send(system=p)"),
    ("py", "A = GATED\nB = A.strip()\np = LIVE + (B if a else '')"),
    ("py", "def extra():\n    return GATED\nt = [LIVE]\nif a:\n    t.append(extra())"),
    ("py", "if __name__ == '__main__':\n    p = LIVE\n    p += GATED * a"),
    ("py", "print 'old'\nif a:\n    f()\n    p += GATED\nq = LIVE"),
]


def create_definition(name):
    return f"<tool_description><tool_name>{name}</tool_name></tool_description>"


def convert_program(directory, extension, source):
    quote = "'" if extension == "sql" else '"'
    for name in ("LIVE", "GATED"):
        source = source.replace(name, f"{quote}{create_definition(name.lower())}{quote}")
    write_files(
        directory, {f"a.{extension}": source.replace("RAW", create_definition("gated")) + "\n"}
    )
    result = run_cli_in_process("convert", ".", "--write", "--allow-dirty", cwd=directory)
    tools_file = directory / "a.tools.json"
    tools = json.loads(tools_file.read_bytes())["tools"] if tools_file.exists() else []
    return [tool["name"] for tool in tools], result.stderr


@pytest.mark.parametrize(("extension", "source"), PROGRAMS)
def test_only_the_unconditional_definition_is_exported(tmp_path, extension, source):
    names, messages = convert_program(tmp_path, extension, source)
    assert names == ["live"]
    assert "'gated' is defined in" in messages


@pytest.mark.parametrize(
    ("extension", "source"),
    [
        ("js", "if (a) { p = LIVE } else { p = GATED }"),
        ("py", "p = LIVE if a else GATED"),
        ("py", "import tool_use_package\nif a:\n    t.append(BaseTool('gated', 'Drops it.', []))"),
    ],
)
def test_branches_are_not_pooled(tmp_path, extension, source):
    names, messages = convert_program(tmp_path, extension, source)
    assert names == []
    assert "'gated' is defined in" in messages


FRAGMENTS = [
    "if",
    "else",
    "for",
    "do",
    "end",
    "case",
    "return",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ";",
    ",",
    "?",
    ":",
    "&&",
    "=",
    "+=",
    "<<",
    "a",
    ".",
    "endif",
    "fi",
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["js", "rb", "go", "php", "sh", "lua", "sql", "py"]),
    st.lists(st.sampled_from([*FRAGMENTS, "\n", "\n  ", "'x'"]), max_size=25),
)
def test_unbalanced_code_does_not_hide_an_earlier_definition(extension, fragments):
    source = f"p = '{create_definition('live')}';\n"
    document = generic.read(f"{source}{' '.join(fragments)}", f"a.{extension}")
    assert len(document.excerpts) == 1
