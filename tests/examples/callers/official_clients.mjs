// Reads recorded streams with each protocol's official client. Prints the text that it shows, or null if it throws.

import { json } from "node:stream/consumers";

import { HttpAgent } from "@ag-ui/client";
import { DefaultChatTransport, readUIMessageStream } from "ai";
import OpenAI from "openai";

const url = "http://127.0.0.1:9";
const clients = {
  async agUi() {
    const agent = new HttpAgent({ url, initialMessages: [{ id: "1", role: "user", content: "Hi" }] });
    await agent.runAgent();
    return agent.messages.filter((one) => one.role === "assistant").map((one) => one.content ?? "");
  },
  async vercel() {
    const stream = await new DefaultChatTransport({ api: url }).sendMessages({ chatId: "t", messages: [] });
    let last;
    for await (last of readUIMessageStream({ stream, terminateOnError: true }));
    return last.parts.filter((one) => one.type === "text").map((one) => one.text);
  },
  async chat() {
    const stream = new OpenAI({ baseURL: url, apiKey: "none" }).chat.completions.stream({ model: "m", messages: [] });
    return [await stream.finalContent()];
  },
};

const shown = {};
for (const [name, body] of Object.entries(await json(process.stdin))) {
  globalThis.fetch = async () => new Response(body, { headers: { "content-type": "text/event-stream" } });
  shown[name] = await clients[name]().then((texts) => texts.join(""), () => null);
}
console.log(JSON.stringify(shown));
