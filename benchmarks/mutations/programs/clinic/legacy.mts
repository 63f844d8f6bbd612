// TypeScript on fetch, with definitions that are rendered from objects.

import { postMessages, question, type Tool, tools } from "./calendar.mts";

function renderTool({ name, description, parameters }: Tool): string {
  const elements = Object.entries(parameters).map(
    ([key, value]) =>
      `<parameter><name>${key}</name><type>${value.type}</type>` +
      `<description>${value.description}</description></parameter>`,
  );
  return `<tool_description>
<tool_name>${name}</tool_name>
<description>${description}</description>
<parameters>${elements.join("\n")}</parameters>
</tool_description>`;
}

const system = `You schedule appointments for a clinic. Give no medical advice.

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

The output of a call comes back in <function_results> tags.

Here are the tools available:
<tools>
${tools.map(renderTool).join("\n")}
</tools>`;

const messages = [{ role: "user", content: question }];
for (;;) {
  const reply = await postMessages({
    model: "claude-3-haiku-20240307",
    max_tokens: 1024,
    stop_sequences: ["</function_calls>"],
    system,
    messages,
  });
  const text: string = reply.content[0].text;
  const getElement = (tag: string) => text.match(`<${tag}>(.*)</${tag}>`)?.[1];
  const tool = tools.find(({ name }) => name === getElement("tool_name"));
  if (!tool) {
    console.log(text);
    break;
  }
  const entries = Object.entries(tool.parameters).map(([key, { type }]) => [
    key,
    type === "string" ? getElement(key) : JSON.parse(getElement(key)!),
  ]);
  const output = await tool.run(Object.fromEntries(entries));
  const result = `<result><tool_name>${tool.name}</tool_name><stdout>${output}</stdout></result>`;
  messages.push(
    { role: "assistant", content: `${text}</function_calls>` },
    { role: "user", content: `<function_results>${result}</function_results>` },
  );
}
