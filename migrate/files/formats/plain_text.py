"""Recognizes text that is not a prompt, whatever its file's extension, by its first lines."""

from migrate.text.patterns import compile_lazily

_SIGNATURES = {
    "a script": compile_lazily(r"#! ?/"),
    "a log": compile_lazily(
        r"\s*(?:\[?[A-Z]{4,8}\]?[ :]+)?\[?\d{4}[-/]\d\d[-/]\d\d[T ](?:\d\d:\d\d|[A-Z]{4,8}\b)"
    ),
    "a mail": compile_lazily(
        r"(?=(?:[\w-]+:[^\n]*\n){2})(?:(?!From:)[\w-]+:[^\n]*\n)*+From: [^\n]*@"
    ),
    "a query's output": compile_lazily(r"(?:[^\n]*\n){0,2}?[ +|]*+-++(?:\+-++)++[+|]?[ \r]*\n"),
    "a file of settings": compile_lazily(
        # After any comments, a section header or two assignments.
        r"(?:\s*(?:[#;!]|//)[^\n]*)*+\s*(?:\[[\w. -]+\]\s+|(?:export |set |ENV )?[\w.-]+ ?=[^\n]*\n"
        r"(?:\s*[#;!][^\n]*)*+\s*)(?:export |set |ENV )?[\w.-]+ ?="
        # YAML entries, up to one whose value is a block scalar.
        r"|(?:\s*(?:#|---|[ -]*[\w.-]+:(?! [|>]))[^\n]*\n)*+[\s-]*[\w.-]+: [|>]"
    ),
}


def classify_plain_text(text: str) -> str | None:
    """Return a description of `text`, such as "a script", or `None` if it may be a prompt."""
    return next((name for name, signature in _SIGNATURES.items() if signature.match(text)), None)
