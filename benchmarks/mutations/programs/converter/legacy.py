"""One call and one answer on the SDK. The system text has only format sentences, and the second
request has none. The raw call is printed."""

import re

import anthropic

SYSTEM = """\
In this environment you have access to a set of tools you can use to answer the user's question.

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

Here are the tools available:
<tools>
<tool_description>
<tool_name>convert_miles</tool_name>
<description>Converts miles to kilometers.</description>
<parameters>
<parameter>
<name>miles</name>
<type>float</type>
<description>The distance.</description>
</parameter>
</parameters>
</tool_description>
</tools>"""
SETTINGS = {"model": "claude-3-sonnet-20240229", "max_tokens": 1024}

client = anthropic.Anthropic()
question = {"role": "user", "content": "How long is a race of 26.2 miles in kilometers?"}
reply = client.messages.create(
    system=SYSTEM, messages=[question], stop_sequences=["</function_calls>"], **SETTINGS
)
call = reply.content[0].text + "</function_calls>"
print(call)
miles = float(re.search("<miles>(.+)</miles>", call)[1])
results = f"""<function_results>
<result>
<tool_name>convert_miles</tool_name>
<stdout>
{miles * 1.609344:.2f}
</stdout>
</result>
</function_results>"""
history = [question, {"role": "assistant", "content": call + results}]
print(client.messages.create(messages=history, **SETTINGS).content[0].text)
