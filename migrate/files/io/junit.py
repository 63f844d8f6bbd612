"""JUnit XML output, which CI systems display as test results."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from lxml import etree

from migrate.text.patterns import compile_lazily
from migrate.text.terminal_escape import escape_for_terminal

_NOT_XML = compile_lazily("[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class JunitCase(NamedTuple):
    """A test case. `problem` is "failure" for a wrong result, "error" for none, or else `None`."""

    name: str
    problem: Literal["failure", "error"] | None
    message: str


def format_junit_xml(suites: Mapping[str, Sequence[JunitCase]]) -> str:
    """Format `suites`, which maps suite names to their cases, as JUnit XML."""
    root = etree.Element(
        "testsuites", _count_cases([case for cases in suites.values() for case in cases])
    )
    for name, cases in suites.items():
        suite = etree.SubElement(root, "testsuite", _count_cases(cases), name=_escape_text(name))
        for case in cases:
            test = etree.SubElement(
                suite, "testcase", classname=_escape_text(name), name=_escape_text(case.name)
            )
            message = _escape_text(case.message)
            if case.problem:
                etree.SubElement(test, case.problem, message=message).text = message
            elif message:
                etree.SubElement(test, "system-out").text = message
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True).decode()


def _count_cases(cases: Sequence[JunitCase]) -> dict[str, str]:
    problems = [case.problem for case in cases]
    counts = {
        "tests": len(cases),
        "failures": problems.count("failure"),
        "errors": problems.count("error"),
    }
    return {name: str(count) for name, count in counts.items()}


def _escape_text(text: str) -> str:
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], escape_for_terminal(text))
