"""Renderers and parsers that behave as four libraries of 2024 do, including their flaws.

Each `render` returns the request's settings for a tool `act` with one parameter `v` of a JSON type.
Each `parse` returns that argument's value from the reply's text.
"""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple
from xml.etree import ElementTree as ET

from tests.bridge.harness import STOP
from tests.support.builders import SKELETON, format_definition, format_parameter

INTRODUCTION = "In this environment you have access to a set of tools."
PYTHON_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
MIRASCOPE_RULES = (
    "If you want to call multiple tools, use several <invoke> elements.\n\n"
    "Wrap list elements with the <item> tag and dictionary elements with <entry> as necessary.\n"
    "DO NOT FORGET THESE TAGS.\n\n"
)


class FakeLibrary(NamedTuple):
    """`has_typed_scalars` is false if `parse` leaves numbers and booleans for Pydantic to cast."""

    render: Callable
    parse: Callable
    has_typed_scalars: bool


def render_system(definitions, rules=""):
    return (
        f"{INTRODUCTION}\n\nYou may call them like this:\n{SKELETON}\n\n{rules}"
        f"Here are the tools available:\n<tools>\n{definitions}\n</tools>"
    )


def render_definition(type_name, description="Acts."):
    described = format_parameter("v", type_name, "<description>A value.</description>\n")
    return format_definition("act", described, description)


def render_tool_use_package(json_type):
    system = render_system(render_definition(PYTHON_TYPES[json_type].__name__, "\nActs.\n"))
    return {"system": system, "stop_sequences": [STOP, "\n\nHuman:"]}


def parse_tool_use_package(text, json_type):
    content = re.search(r"<parameters>\n<v>([^<]*)</v>\n</parameters>", text)[1]
    cast = PYTHON_TYPES[json_type]
    return ast.literal_eval(content) if cast in (list, dict) else cast(content)


def group_children(element, read_text):
    if len(element) == 0:
        return read_text(element.text or "")
    groups = defaultdict(list)
    for child in element:
        groups[child.tag].append(group_children(child, read_text))
    return {tag: group if len(group) > 1 else group[0] for tag, group in groups.items()}


def render_langchain(json_type):
    return {"system": render_system(render_definition(json_type)) + "\n\nBe brief."}


def parse_langchain(text, json_type):
    value = group_children(ET.fromstring(text).find("invoke/parameters"), str)["v"]
    if json_type != "object" and isinstance(value, dict) and len(value) == 1:
        return value.popitem()[1]
    return [value] if json_type == "array" and not isinstance(value, list) else value


def render_instructor(json_type):
    description = "This is the function that must be used to construct the response."
    return {"system": f"{SKELETON}\n\n{render_definition(json_type, description)}"}


def parse_instructor(text, json_type):
    parameters = ET.fromstring(text).find("invoke/parameters")
    return group_children(parameters, lambda content: content.strip() or None)["v"]


def render_mirascope(json_type):
    type_name = {"array": "list", "object": "dictionary"}.get(json_type, json_type)
    system = render_system([render_definition(type_name, "\nActs.\n")], MIRASCOPE_RULES)
    return {"system": system, "stop_sequences": [STOP]}


def parse_mirascope(text, json_type):
    def convert(element):
        tags = [child.tag for child in element]
        if tags == ["item"] or (len(tags) > 1 and len(set(tags)) == 1):
            return [convert(child) for child in element]
        if tags:
            return {child.tag: convert(child) for child in element}
        content = re.sub(r"\\n?", "", (element.text or "").strip())
        try:
            return json.loads(content)
        except ValueError:
            return content

    return convert(ET.fromstring(f"<reply>{text!r}{STOP}</reply>").find(".//parameters/v"))


FAKE_LIBRARIES = {
    "tool_use_package": FakeLibrary(render_tool_use_package, parse_tool_use_package, True),
    "langchain": FakeLibrary(render_langchain, parse_langchain, False),
    "instructor": FakeLibrary(render_instructor, parse_instructor, False),
    "mirascope": FakeLibrary(render_mirascope, parse_mirascope, True),
}
