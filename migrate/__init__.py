"""Convert, check, run and compare Claude's legacy XML tool use and native JSON tool use."""

# Not lazy: threads that import this package and a module in it at once can deadlock.
from migrate.findings import ConversionError, Finding, Severity, Span
lazy from migrate.api import check, to_json, to_xml, to_xml_messages
lazy from migrate.bridge.clients import bridged
lazy from migrate.findings.conversion import Conversion
lazy from migrate.model import Call, Result
lazy from migrate.runtime.reply import Reply
lazy from migrate.runtime.stream import ReplyReader
lazy from migrate.runtime.toolset import Toolset

__all__ = [
    "Call",
    "Conversion",
    "ConversionError",
    "Finding",
    "Reply",
    "ReplyReader",
    "Result",
    "Severity",
    "Span",
    "Toolset",
    "bridged",
    "check",
    "to_json",
    "to_xml",
    "to_xml_messages",
]
