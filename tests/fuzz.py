"""Fuzz the readers with atheris: `python -m tests.fuzz TARGET [libFuzzer's options]`.

Any exception other than `ConversionError` is a failure, and so is a failed round trip.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["migrate"]):
    import migrate
    from migrate import check, to_json, to_xml
    from migrate.codemod import plan, verify  # noqa: F401
    from migrate.codemod.options import MigrationOptions, SourceFile
    from migrate.codemod.outcome import FileOutcome
    from migrate.codemod.single_file import convert_text
    from migrate.files.discovery.input_file import InputFile
    from migrate.files.formats import json as _json  # noqa: F401
    from migrate.lint.converted import ConvertedChecker
    from migrate.lint.file_checks import Checker, LoadOptions
    from migrate.lint.selection import Selection

from tests.support.builders import format_invoke, make_tool
from tests.support.equivalence import normalize_request
from tests.support.paths import FIXTURES
from tests.support.strategies import SYNTAX_FRAGMENTS

NODE = {"type": "object", "properties": {"n": {"type": "number"}, "v": {"$ref": "#/properties/v"}}}
TOOL = make_tool(
    v={"type": ["array", "null"], "items": NODE},
    w={"type": ["string", "integer"]},
    x="array",
    y="object",
)
TOOLSET = migrate.Toolset([TOOL])
KINDS = {
    ".json": "json",
    ".yaml": "yaml",
    ".py": "python",
    ".ipynb": "notebook",
    ".ts": "code",
    ".rb": "code",
    ".md": "markdown",
    ".j2": "prompt",
}
CHECKER = Checker(LoadOptions(), Selection())


def assert_round_trip(request):
    assert normalize_request(to_json(to_xml(request).value).value) == normalize_request(request), (
        request
    )


def fuzz_scanner(text):
    TOOLSET.read_reply(text)
    check(text)
    with contextlib.suppress(migrate.ConversionError):
        request = to_json(text).value
        if request.get("tools") and not text.lstrip("\ufeff \t\r\n").startswith(("{", "[")):
            assert_round_trip(request)


def fuzz_values(text):
    for call in TOOLSET.read_reply(format_invoke(arguments=text)).calls[:1]:
        block = {
            "type": "tool_use",
            "id": "a",
            "name": "act",
            "input": json.loads(json.dumps(call.input, allow_nan=False)),
        }
        assert_round_trip(
            {"tools": [TOOL], "messages": [{"role": "assistant", "content": [block]}]}
        )


def fuzz_files(text):
    kind = [*KINDS.values()][ord(text[:1] or " ") % len(KINDS)]
    CHECKER.check_text(InputFile("f", True), kind, text[1:])
    for mode, to in (("diff", "json"), ("print", "json"), ("print", "xml")):
        options = MigrationOptions(LoadOptions().read_options, ConvertedChecker(), mode, to)
        convert_text(SourceFile("f", kind, named=True), text[1:], options, FileOutcome("f"))


def load_seeds(target):
    if target is fuzz_scanner:
        return [
            path.read_bytes() for path in FIXTURES.rglob("*") if path.suffix in (".txt", ".xml")
        ]
    if target is fuzz_values:
        return [b"<v><i><n>1.5</n><v>[]</v></i></v><w>7</w>", b"<x>('a', 1)</x><y>{'a': None}</y>"]
    paths = (path for path in (FIXTURES / "repository").rglob("*") if path.suffix in KINDS)
    return [bytes([64 + [*KINDS].index(path.suffix)]) + path.read_bytes() for path in paths]


def main():
    target = {"scanner": fuzz_scanner, "values": fuzz_values, "files": fuzz_files}[sys.argv.pop(1)]
    directory = Path(tempfile.mkdtemp(prefix="fuzz-"))
    (directory / "corpus").mkdir()
    for index, seed in enumerate(load_seeds(target)):
        (directory / "corpus" / str(index)).write_bytes(seed)
    dictionary_entries = (
        "".join(f"\\x{byte:02x}" for byte in token.encode()) for token in SYNTAX_FRAGMENTS
    )
    (directory / "words").write_text("".join(f'"{word}"\n' for word in dictionary_entries))
    options = [
        f"-dict={directory / 'words'}",
        f"-artifact_prefix={directory}/",
        "-timeout=10",
        str(directory / "corpus"),
    ]
    atheris.Setup([*sys.argv, *options], lambda data: target(data.decode("utf-8", "ignore")))
    atheris.Fuzz()


main()
