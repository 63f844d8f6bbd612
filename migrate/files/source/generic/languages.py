"""The language table: lexer names, string literal syntaxes and concatenation operators."""

import os
from typing import Literal, NamedTuple

lazy from pygments.lexers import find_lexer_class_for_filename

from migrate.files.source.generic import escapes
from migrate.files.source.generic.escapes import (
    RAW,
    EscapeRules,
    create_doubled_pairs,
    create_minimal_rules,
)


class Syntax(NamedTuple):
    """The syntax of one kind of string literal.

    `opening` and `interpolation` are regular expressions; `interpolation` ends with the bracket
    that opens an expression. In `closing`, `{mark}` stands for that group of `opening`, or for its
    matching bracket. A heredoc runs from the next line to a line with its mark.
    """

    opening: str
    closing: str
    escapes: EscapeRules = RAW
    interpolation: str = "(?!)"
    is_dedented: bool = False
    is_heredoc: bool = False


class Language(NamedTuple):
    """The string syntax of a language.

    `names` lists its extensions and code fence names, with Pygments' name first. `concatenation`
    matches its operator, which is optional with `joins_adjacent`. `replace_first_methods` replace
    only the first match. In a language that `is_divisible`, braces delimit blocks, and only `/*`, a
    backtick or a backslash continues a token on the next line.
    """

    names: str
    syntaxes: tuple[Syntax, ...]
    concatenation: str = r"\+"
    joins_adjacent: bool = False
    replace_first_methods: tuple[str, ...] = ()
    format_style: Literal["c", "java", "braces"] = "c"
    is_divisible: bool = False


def _define_quotes(
    quotes: str, rules: EscapeRules = RAW, interpolation: str = "(?!)", prefix: str = ""
) -> tuple[Syntax, ...]:
    """Return one syntax for each of the space-separated `quotes`."""
    return tuple(Syntax(prefix + quote, quote, rules, interpolation) for quote in quotes.split())


def _define_heredoc(opening: str, rules: EscapeRules = RAW, interpolation: str = "(?!)") -> Syntax:
    return Syntax(opening, "{mark}", rules, interpolation, is_heredoc=True)


def _mark_dedented(*syntaxes: Syntax) -> tuple[Syntax, ...]:
    return tuple(syntax._replace(is_dedented=True) for syntax in syntaxes)


_ANY_QUOTE = "\"\"\" ''' \" '"
_MARK = r"(?P<mark>[A-Za-z_]\w*)"
_DELIMITER = r"(?P<mark>[(\[{<|!/\"'~^])"
_DOLLAR_BRACE, _HASH_BRACE = r"\$\{", r"\#\{"
_KEEPS_BACKSLASHES = EscapeRules(fallback="keep")
_DELIMITERS_ESCAPED = create_minimal_rules("()[]{}<>|!/")
_BRACES = create_doubled_pairs("{}")

_JAVASCRIPT = (
    Syntax(r"String\.raw`", "`", _KEEPS_BACKSLASHES, _DOLLAR_BRACE),
    Syntax("`", "`", escapes.JAVASCRIPT, _DOLLAR_BRACE),
    *_define_quotes("\" '", escapes.JAVASCRIPT),
)
_C = (
    Syntax(r'(?:\b(?:u8|[uUL]))?R"(?P<mark>[\w*=-]{0,16})\(', '){mark}"'),
    *_define_quotes('"', escapes.C, prefix=r"(?:\b(?:u8|[uUL])|@)?"),
)
_C_SHARP = (
    *_mark_dedented(Syntax(r'\$*(?P<mark>"{3,})', "{mark}")),
    Syntax(r'(?:\$@|@\$)"', '"', RAW._replace(pairs=create_doubled_pairs('"{}')), r"\{"),
    Syntax('@"', '"', RAW._replace(pairs=create_doubled_pairs('"'))),
    Syntax(r'\$"', '"', escapes.C_SHARP._replace(pairs=_BRACES), r"\{"),
    Syntax('"', '"', escapes.C_SHARP),
)
_PYTHON = (
    *_define_quotes(_ANY_QUOTE, _KEEPS_BACKSLASHES._replace(pairs=_BRACES), r"\{", r"\b(?i:rf|fr)"),
    *_define_quotes(_ANY_QUOTE, escapes.PYTHON._replace(pairs=_BRACES), r"\{", r"\b[fFtT]"),
    *_define_quotes(_ANY_QUOTE, _KEEPS_BACKSLASHES, prefix=r"\b(?i:[ub]?r|rb)"),
    *_define_quotes(_ANY_QUOTE, escapes.PYTHON, prefix=r"(?:\b[uUbB])?"),
)
_RUBY = (
    *_mark_dedented(
        _define_heredoc(f"<<~'{_MARK}'"),
        _define_heredoc(f'<<~"?{_MARK}"?', escapes.RUBY, _HASH_BRACE),
    ),
    _define_heredoc(f"<<-?'{_MARK}'"),
    _define_heredoc(f'<<-?"?{_MARK}"?', escapes.RUBY, _HASH_BRACE),
    Syntax(f"%q{_DELIMITER}", "{mark}", _DELIMITERS_ESCAPED),
    Syntax(f"%Q?{_DELIMITER}", "{mark}", escapes.RUBY, _HASH_BRACE),
    Syntax('"', '"', escapes.RUBY, _HASH_BRACE),
    Syntax("'", "'", create_minimal_rules("'")),
)
_PHP = (
    *_mark_dedented(
        _define_heredoc(f"<<< ?'{_MARK}'"),
        _define_heredoc(f'<<< ?"?{_MARK}"?', escapes.PHP._replace(literals="\\$")),
    ),
    Syntax('"', '"', escapes.PHP, r"\{(?=\$)"),
    Syntax("'", "'", create_minimal_rules("'")),
)
_PERL = (
    _define_heredoc(f"<<~?'{_MARK}'"),
    _define_heredoc(f'<<~?"?{_MARK}"?', escapes.PERL),
    Syntax(rf"\bqq ?{_DELIMITER}", "{mark}", escapes.PERL),
    Syntax(rf"\bq ?{_DELIMITER}", "{mark}", _DELIMITERS_ESCAPED),
    Syntax('"', '"', escapes.PERL),
    Syntax("'", "'", create_minimal_rules("'")),
)
_SHELL = (
    _define_heredoc(rf"""<<-? ?["'\\]{_MARK}["']?"""),
    _define_heredoc(f"<<-? ?{_MARK}", escapes.SHELL._replace(literals="\\$`")),
    Syntax(r"\$'", "'", escapes.C._replace(fallback="keep")),
    Syntax('"', '"', escapes.SHELL, r"\$[({]"),
    Syntax("'", "'", RAW._replace(pairs={"'\\''": "'"})),
)
_POWERSHELL = (
    Syntax('@"', '\n"@', escapes.POWERSHELL),
    Syntax("@'", "\n'@"),
    Syntax('"', '"', escapes.POWERSHELL._replace(pairs=create_doubled_pairs('"')), r"\$\("),
    Syntax("'", "'", RAW._replace(pairs=create_doubled_pairs("'"))),
)
_SWIFT = (
    *_mark_dedented(Syntax('#"""', '"""#', escapes.SWIFT._replace(lead="\\#"), r"\\#\(")),
    Syntax('#"', '"#', escapes.SWIFT._replace(lead="\\#"), r"\\#\("),
    *_mark_dedented(Syntax('"""', '"""', escapes.SWIFT, r"\\\(")),
    Syntax('"', '"', escapes.SWIFT, r"\\\("),
)
_SCALA = (
    *_define_quotes(
        '""" "', RAW._replace(pairs=create_doubled_pairs("$")), _DOLLAR_BRACE, r"\braw"
    ),
    *_define_quotes(
        '""" "', escapes.JAVA._replace(pairs=create_doubled_pairs("$")), _DOLLAR_BRACE, r"\b[sf]"
    ),
    Syntax('"""', '"""'),
    Syntax('"', '"', escapes.JAVA),
)
_ELIXIR = (
    *_mark_dedented(
        Syntax('~S"""', '"""'), Syntax('(?:~s)?"""', '"""', escapes.ELIXIR, _HASH_BRACE)
    ),
    Syntax(f"~S{_DELIMITER}", "{mark}"),
    Syntax(f"~s{_DELIMITER}", "{mark}", escapes.ELIXIR, _HASH_BRACE),
    Syntax('"', '"', escapes.ELIXIR, _HASH_BRACE),
)
_TERRAFORM = (
    _define_heredoc(f"<<-?{_MARK}", RAW._replace(pairs=escapes.TERRAFORM.pairs)),
    Syntax('"', '"', escapes.TERRAFORM, _DOLLAR_BRACE),
)
_JAVA = (*_mark_dedented(*_define_quotes('"""', escapes.JAVA)), *_define_quotes('"', escapes.JAVA))
_KOTLIN = (
    Syntax('"""', '"""', RAW._replace(pairs={"${'$'}": "$"}), _DOLLAR_BRACE),
    Syntax('"', '"', escapes.JAVA, _DOLLAR_BRACE),
)
_GROOVY = (
    *_define_quotes('""" "', escapes.JAVA, _DOLLAR_BRACE),
    *_define_quotes("''' '", escapes.JAVA),
)
_DART = (
    *_define_quotes(_ANY_QUOTE, prefix=r"\br"),
    *_define_quotes(_ANY_QUOTE, escapes.DART, _DOLLAR_BRACE),
)
_RUST = (Syntax(r'\b[bc]?r(?P<mark>#*)"', '"{mark}'), Syntax(r'(?:\b[bc])?"', '"', escapes.RUST))
_LUA = (Syntax(r"\[(?P<mark>=*)\[", "]{mark}]"), *_define_quotes("\" '", escapes.LUA))
_R = (Syntax(r'\b[rR]"(?P<mark>-*)\(', '){mark}"'), *_define_quotes("\" '", escapes.C))
_JULIA = (
    *_define_quotes('""" "', prefix=r"\braw"),
    *_define_quotes('""" "', escapes.JULIA, r"\$\("),
)
_NO_OPERATOR = "(?!)"
_JS_FAMILY = ("javascript js mjs cjs json jsonc json5", "typescript ts mts cts")
_JS_WITH_MARKUP = ("jsx", "tsx", "html htm vue svelte")

_LANGUAGES = (
    *(
        Language(
            names, _JAVASCRIPT, replace_first_methods=("replace",), is_divisible=names in _JS_FAMILY
        )
        for names in (*_JS_FAMILY, *_JS_WITH_MARKUP)
    ),
    Language("python py pyi pyw python3", _PYTHON, joins_adjacent=True, format_style="braces"),
    Language("ruby rb rake", _RUBY, r"\+|<<", joins_adjacent=True, replace_first_methods=("sub",)),
    Language("php", _PHP, r"\."),
    Language("perl pl pm", _PERL, r"\."),
    Language("go golang", (Syntax("`", "`"), Syntax('"', '"', escapes.GO)), is_divisible=True),
    Language("rust rs", _RUST, r"\+\s*&?"),
    Language("java", _JAVA, format_style="java"),
    Language("kotlin kt kts", _KOTLIN, format_style="java"),
    Language("scala sc", _SCALA, format_style="java"),
    Language("groovy gradle", _GROOVY, format_style="java"),
    Language("csharp cs", _C_SHARP),
    Language("cpp c cc cxx h hh hpp", _C, r"\+|<<", joins_adjacent=True),
    Language("objective-c m mm objc", _C, joins_adjacent=True),
    Language("swift", _SWIFT),
    Language("dart", _DART, joins_adjacent=True),
    Language("elixir ex exs", _ELIXIR, "<>"),
    Language(
        "clojure clj cljs", _define_quotes('"', escapes.JAVA), _NO_OPERATOR, joins_adjacent=True
    ),
    Language("lua", _LUA, r"\.\."),
    Language("splus r", _R, _NO_OPERATOR),
    Language("julia jl", _JULIA, r"\*"),
    Language("bash sh zsh shell", _SHELL, _NO_OPERATOR),
    Language("powershell ps1 psm1", _POWERSHELL),
    Language("sql", _define_quotes("'", RAW._replace(pairs=create_doubled_pairs("'"))), r"\|\|"),
    Language("terraform tf hcl", _TERRAFORM, _NO_OPERATOR),
    Language(
        "toml", (*_define_quotes('""" "', escapes.TOML), *_define_quotes("''' '")), _NO_OPERATOR
    ),
)
_LANGUAGES_BY_NAME = {name: language for language in _LANGUAGES for name in language.names.split()}
# The modules of Pygments whose lexers are for data, markup or prose.
_NON_PROGRAM_LEXER_MODULES = frozenset(
    {"configs", "console", "data", "diff", "email", "html", "markup", "special", "templates"}
    | {"textfmts", "rdf"}
)


def get_language(name: str) -> Language | None:
    """Return the language whose extension or code fence name is `name`, if any."""
    return _LANGUAGES_BY_NAME.get(name.lower())


def detect_language(path: str) -> Language | None:
    """Return the language of `path` by its last two extensions, as in `app.js.j2`."""
    _, *extensions = os.path.basename(path).split(".")
    return next(filter(None, map(get_language, reversed(extensions[-2:]))), None)


def is_program_path(path: str) -> bool:
    """Return whether Pygments associates `path` with a programming language."""
    lexer = find_lexer_class_for_filename(path)
    module_name = lexer and lexer.__module__.rpartition(".")[2]
    return bool(module_name) and module_name not in _NON_PROGRAM_LEXER_MODULES
