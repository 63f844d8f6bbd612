// A rewrite on the stream helper of the TypeScript SDK.

import Anthropic from "@anthropic-ai/sdk";
import { question, tools } from "./calendar.mts";

const client = new Anthropic();
const messages: Anthropic.MessageParam[] = [{ role: "user", content: question }];
const settings = {
  model: "claude-sonnet-5-6",
  max_tokens: 32000,
  system: "You schedule appointments for a clinic.\nGive no medical advice.",
  tools: tools.map(({ name, description, parameters: properties }) => ({
    name,
    description,
    input_schema: { type: "object" as const, properties, required: Object.keys(properties) },
  })),
};

for (;;) {
  const reply = await client.messages
    .stream({ ...settings, messages })
    .on("text", (text) => process.stdout.write(text))
    .finalMessage();
  process.stdout.write("\n");
  if (reply.stop_reason !== "tool_use") break;
  const results: Anthropic.ToolResultBlockParam[] = [];
  for (const call of reply.content.filter((block) => block.type === "tool_use")) {
    const content = await tools.find(({ name }) => name === call.name)!.run(call.input);
    results.push({ type: "tool_result", tool_use_id: call.id, content });
  }
  messages.push({ role: "assistant", content: reply.content }, { role: "user", content: results });
}
