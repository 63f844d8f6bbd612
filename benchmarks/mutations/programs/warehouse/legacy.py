"""Text Completions with no stop sequence. The prompt is in the first turn, and results are
appended to the assistant's turn. The parser reads an array from child elements."""

import re
from xml.etree import ElementTree

from http_client import post_json
from stock import FUNCTIONS, ORDERS

PROMPT = """You work in a warehouse. Quote order numbers with their leading zeros.

You may call them like this:
<function_calls>
<invoke>
<tool_name>$TOOL_NAME</tool_name>
<parameters>
<$PARAMETER_NAME>$PARAMETER_VALUE</$PARAMETER_NAME>
...
</parameters>
</invoke>
</function_calls>
Count the stock before you reserve anything.

Here are the tools available:
<tools>
<tool_description>
<tool_name>count_stock</tool_name>
<description>Counts the units of an article.</description>
<parameters>
<parameter><name>sku</name><type>string</type></parameter>
</parameters>
</tool_description>
<tool_description>
<tool_name>reserve</tool_name>
<description>Reserves articles for an order.</description>
<parameters>
<parameter><name>order</name><type>string</type></parameter>
<parameter><name>items</name><type>array</type></parameter>
</parameters>
</tool_description>
<tool_description>
<tool_name>count_units</tool_name>
<description>Counts the units in full boxes.</description>
<parameters>
<parameter><name>boxes</name><type>integer</type></parameter>
<parameter><name>box_size</name><type>integer</type></parameter>
</parameters>
</tool_description>
</tools>"""


def parse_argument(element):
    if element.tag == "items":
        return [{field.tag: field.text for field in item} for item in element]
    return int(element.text) if element.tag.startswith("box") else element.text


def run_call(xml):
    invoke = ElementTree.fromstring(xml)
    name = invoke.findtext("tool_name")
    arguments = {element.tag: parse_argument(element) for element in invoke.find("parameters")}
    output = FUNCTIONS[name](**arguments)
    return f"<result><tool_name>{name}</tool_name><stdout>{output}</stdout></result>"


for order in ORDERS:
    prompt = f"\n\nHuman: {PROMPT}\n\n{order}\n\nAssistant:"
    while True:
        completion = post_json(
            "/v1/complete", model="claude-2.1", prompt=prompt, max_tokens_to_sample=500
        )["completion"]
        if not (call := re.search("<invoke>.*?</invoke>", completion, re.DOTALL)):
            break
        prompt += f"{completion}\n<function_results>{run_call(call[0])}</function_results>"
    print(completion.strip())
