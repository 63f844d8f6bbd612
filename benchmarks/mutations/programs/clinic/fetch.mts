// A rewrite on fetch that runs a reply's calls concurrently.

import { postMessages, question, tools } from "./calendar.mts";

const definitions = tools.map(({ name, description, parameters }) => ({
  name,
  description,
  input_schema: { type: "object", properties: parameters, required: Object.keys(parameters) },
}));

async function runCall({ id, name, input }: any) {
  const content = await tools.find((tool) => tool.name === name)!.run(input);
  return { type: "tool_result", tool_use_id: id, content };
}

const messages: object[] = [{ role: "user", content: question }];
for (;;) {
  const reply = await postMessages({
    model: "claude-haiku-5-5",
    max_tokens: 4096,
    system: "You schedule appointments for a clinic. Give no medical advice.",
    tools: definitions,
    messages,
  });
  const blocks = Object.groupBy<string, any>(reply.content, (block) => block.type);
  if (reply.stop_reason !== "tool_use") {
    console.log(blocks.text?.map((block) => block.text).join(""));
    break;
  }
  const results = await Promise.all(blocks.tool_use!.map(runCall));
  messages.push({ role: "assistant", content: reply.content }, { role: "user", content: results });
}
