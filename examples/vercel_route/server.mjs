// A route for `useChat`, with the Vercel AI SDK at its default settings. The SDK writes the whole stream.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { openai } from "@ai-sdk/openai";
import { convertToModelMessages, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const refund = tool({
  description: "Refund an order.",
  inputSchema: z.object({ order: z.string() }),
  async execute(input, { toolCallId, abortSignal }) {
    const response = await fetch(`${process.env.PAYMENTS_URL}/refunds`, {
      method: "POST",
      headers: { "idempotency-key": toolCallId },
      body: JSON.stringify(input),
      signal: abortSignal,
    });
    if (!response.ok) throw new Error(`The refund has failed with ${response.status}.`);
    return response.text();
  },
});

createServer(async (request, response) => {
  if (request.method !== "POST" || request.url !== "/api/chat") return void response.writeHead(404).end();
  const left = new AbortController();
  response.on("close", () => left.abort());
  const { messages } = await json(request);
  const result = streamText({
    model: openai.chat("gpt-5"),
    messages: await convertToModelMessages(messages),
    tools: { refund },
    stopWhen: stepCountIs(12),
    abortSignal: left.signal,
  });
  result.pipeUIMessageStreamToResponse(response);
}).listen(Number(process.env.PORT), "127.0.0.1");
