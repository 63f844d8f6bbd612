export interface Tool {
  name: string;
  description: string;
  parameters: Record<string, { type: "string" | "number" | "boolean"; description: string }>;
  run(input: any): Promise<string>;
}

export const tools: Tool[] = [
  {
    name: "find_slot",
    description: "Finds the first free appointment of a doctor.",
    parameters: { doctor: { type: "string", description: "The surname." } },
    run: async ({ doctor }) => JSON.stringify({ doctor, hour: 9 }),
  },
  {
    name: "book_slot",
    description: "Books an appointment.",
    parameters: {
      hour: { type: "number", description: "The hour at which it starts." },
      remind: { type: "boolean", description: "Whether to send a reminder." },
    },
    async run({ hour, remind }) {
      if (remind) console.log("A reminder was sent.");
      return `Booked from ${hour} to ${hour + 1}.`;
    },
  },
];

export const question = "Book Dr. Müller's first free slot, with no reminder.";

export async function postMessages(body: object): Promise<any> {
  const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, {
    method: "POST",
    headers: {
      "x-api-key": process.env.ANTHROPIC_API_KEY!,
      "anthropic-version": "2023-06-01",
      "content-type": "application/json",
    },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
  return response.json();
}
