"""The package is complete, and is laid out as docs/architecture.md says."""

import ast
import re

import migrate
from migrate.legacy import dialect
from tests.support.paths import ROOT

ARCHITECTURE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")


def read_pyproject_list(key):
    settings = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    return re.findall(r'"(.*)"', re.search(rf"(?s)\n{key} = \[(.*?)\]", settings)[1])


def test_each_package_is_listed_for_the_wheel():
    directories = {path.parent.relative_to(ROOT) for path in ROOT.glob("migrate/**/__init__.py")}
    packages = {".".join(directory.parts) for directory in directories}
    assert packages - set(read_pyproject_list("packages")) == set()


def test_each_public_name_can_be_imported():
    assert [name for name in migrate.__all__ if getattr(migrate, name).__name__ != name] == []


def test_the_page_shows_the_layers_that_are_enforced():
    table = ARCHITECTURE.partition("| Layer | Job |\n|---|---|\n")[2].partition("\n\n")[0]
    documented_layers = [re.findall(r"`(\w+)", row.split("|")[1]) for row in table.splitlines()]
    assert documented_layers == [layer.split(" | ") for layer in read_pyproject_list("layers")]


def test_each_module_that_the_page_names_exists():
    documented_paths = set(re.findall(r"`([\w/]+(?:\.py|/))`", ARCHITECTURE))
    paths = [
        f"/{path.relative_to(ROOT).as_posix()}{'/' * path.is_dir()}"
        for directory in ("migrate", "tests", "docs", "fixtures")
        for path in (ROOT / directory, *(ROOT / directory).rglob("*"))
    ]
    assert documented_paths
    assert {
        name for name in documented_paths if not any(path.endswith(f"/{name}") for path in paths)
    } == set()


def extract_strings(path):
    """Return the string literals of the module at `path`, without its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node for node in nodes if isinstance(node, ast.Constant))
    return [node for node in constants if isinstance(node.value, str) and node not in docstrings]


def test_only_the_dialect_spells_a_tag_or_a_turn_marker():
    tag = rf"(?:(?<!\?P)<|&lt;)[/?(:]*{dialect.DISTINCTIVE.pattern}\b"  # Not a group's name.
    pattern = re.compile(rf"{tag}|{dialect.MARKER_WORD}:")
    violations = [
        f"{path.relative_to(ROOT)}:{string.lineno}"
        for path in ROOT.glob("migrate/**/*.py")
        if path.name != "dialect.py" and path.parent.name != "catalog"  # Rules show examples.
        for string in extract_strings(path)
        if pattern.search(string.value)
    ]
    assert violations == []
