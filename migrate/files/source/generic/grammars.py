"""The keywords with which each language branches, loops, and delimits its blocks."""

from typing import NamedTuple


def _split_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


class Grammar(NamedTuple):
    """The keywords that the control flow scan needs for one language.

    `branch_words` and `region_words` start a statement that may not run (see `ControlFlow`).
    `opening_words` open a block that one of `closing_words` closes. `postfix_words` may also follow
    their statement. With `has_header_clauses`, a `;` in an `if` or `for` header does not end it.
    `branch_marker` matches other syntax that makes the rest of its statement conditional.
    """

    branch_words: frozenset[str]
    region_words: frozenset[str]
    opening_words: frozenset[str] = frozenset()
    closing_words: frozenset[str] = frozenset()
    postfix_words: frozenset[str] = frozenset()
    logical_operators: frozenset[str] = _split_words("&& || ?? ?: ||= &&= ??=")
    branch_marker: str = "(?!)"
    has_header_clauses: bool = False
    ignores_case: bool = False


def _create_grammar(branches: str = "", regions: str = "try catch do", blocks: str = "") -> Grammar:
    return Grammar(
        _split_words(f"if else {branches}"),
        _split_words(f"for while {regions}"),
        _split_words(blocks),
        _split_words("end" if blocks else ""),
    )


_C = _create_grammar("switch", "try catch do foreach")
_WORD_OPERATORS = _C.logical_operators | {"and", "or"}
_POSTFIX = _split_words("if unless while until for foreach rescue")
_PYTHON = _create_grammar("elif match", "try except")

_GRAMMARS = {
    "python": _PYTHON._replace(postfix_words=_POSTFIX, logical_operators=_WORD_OPERATORS),
    "ruby": _create_grammar(
        "elsif unless case",
        "until begin rescue loop",
        "if unless case while until for begin def class module do",
    )._replace(postfix_words=_POSTFIX, logical_operators=_WORD_OPERATORS),
    "perl": _create_grammar("elsif unless given when", "until foreach try catch eval")._replace(
        postfix_words=_POSTFIX, logical_operators=_WORD_OPERATORS | {"//"}
    ),
    "php": _create_grammar("elseif switch match", "try catch do foreach")._replace(
        closing_words=_split_words("endif endswitch endfor endforeach endwhile"),
        logical_operators=_WORD_OPERATORS,
    ),
    "go": _create_grammar("switch select", "")._replace(has_header_clauses=True),
    "rust": _create_grammar("match", "loop")._replace(branch_marker=r"#\[cfg\(|\.then\("),
    "kotlin": _create_grammar("when", "try catch do repeat runCatching"),
    "scala": _create_grammar("match case"),
    "swift": _create_grammar("switch guard", "do catch repeat"),
    "elixir": _create_grammar("unless case cond with when", "try rescue catch", "do fn")._replace(
        logical_operators=_WORD_OPERATORS
    ),
    "clojure": _create_grammar(
        "when cond condp case and or comment", "try doseq dotimes loop"
    )._replace(branch_marker="#_"),
    "lua": _create_grammar("elseif", "repeat pcall", "if do function repeat")._replace(
        closing_words=_split_words("end until"), logical_operators=_WORD_OPERATORS
    ),
    "splus": _create_grammar("ifelse if_else switch case_when", "repeat try tryCatch"),
    "julia": _create_grammar(
        "elseif ifelse", "try", "if for while try begin function let do struct module macro quote"
    ),
    "bash": _create_grammar("elif case", "until select", "if case do")._replace(
        closing_words=_split_words("fi esac done"), branch_marker=r":[ \t]+<<"
    ),
    "powershell": _create_grammar("elseif switch", "try catch do foreach")._replace(
        ignores_case=True
    ),
    "sql": _create_grammar("case iif coalesce", "loop exception", "case if loop begin")._replace(
        logical_operators=frozenset(), ignores_case=True
    ),
    "toml": Grammar(frozenset(), frozenset()),
}


def get_grammar(lexer_name: str) -> Grammar:
    """Return the grammar for the Pygments `lexer_name`. The default is that of C."""
    return _GRAMMARS.get(lexer_name, _C)
