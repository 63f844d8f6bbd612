// Prints the CPU seconds that @ai-sdk-tool/parser takes to stream the value that comes on stdin,
// or `null` if it reads another value. Arguments: its directory, a dialect, the chunk size, the rounds.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [directory, dialect, size, rounds] = process.argv.slice(2);
const entry = createRequire(`${directory}/`).resolve("@ai-sdk-tool/parser");
const protocol = (await import(pathToFileURL(entry)))[`${dialect}Protocol`]();

const text = readFileSync(0, "utf8");
const inputSchema = { type: "object", properties: { text: { type: "string" } } };
const tools = [{ type: "function", name: "save", inputSchema }];
const reply = protocol.formatToolCall({ toolName: "save", input: JSON.stringify({ text }) });

function* chunks() {
  for (let at = 0; at < reply.length; at += Number(size)) {
    yield { type: "text-delta", id: "t", delta: reply.slice(at, at + Number(size)) };
  }
}

async function seconds() {
  const started = process.cpuUsage();
  const parts = ReadableStream.from(chunks()).pipeThrough(protocol.createStreamParser({ tools }));
  let read;
  for await (const part of parts) {
    if (part.type === "tool-call") read = JSON.parse(part.input).text;
  }
  const { user, system } = process.cpuUsage(started);
  return read === text ? (user + system) / 1e6 : Infinity;
}

let best = Infinity;
for (let round = 0; round < Number(rounds); round++) best = Math.min(best, await seconds());
console.log(JSON.stringify(best));
