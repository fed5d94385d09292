// The Vercel AI SDK's `streamText` at its default settings, with the conversation kept as its guide keeps it.
//
//     npm install && npm run build
//     pytest --agent-command "node dist/adapter.js"

import { TurnDriver, serve, type RunOptions, type Tool } from "agentcontracts-shim";

import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool, type FinishReason, type ModelMessage } from "ai";
import { z } from "zod";

type Settings = Pick<Parameters<typeof streamText>[0], "timeout">;

/** With a Zod schema, as the SDK's guide writes tools. */
function asSdkTool({ description, parameters, call }: Tool) {
  return tool({
    description,
    inputSchema: z.fromJSONSchema(parameters),
    execute: (input, { abortSignal }) => call(input, abortSignal),
  });
}

class VercelAI extends TurnDriver {
  static override features = ["streaming", "sessions", "many_sessions", "images", "events"];

  #conversations = new Map<string, ModelMessage[]>();

  protected settings(): Settings {
    return {};
  }

  protected accept(_finishReason: FinishReason, _text: string): void {}

  async run(prompt: string, signal: AbortSignal, { session = "chat", images = [], caller }: RunOptions): Promise<string> {
    const { provider, tools, maxRounds } = this.world;
    const messages = this.#conversations.get(session) ?? [];
    this.#conversations.set(session, messages);
    const pictures = images.map((data) => ({ type: "file" as const, mediaType: "image/png", data }));
    messages.push({ role: "user", content: pictures.length ? [{ type: "text", text: prompt }, ...pictures] : prompt });
    const result = streamText({
      model: createOpenAI({ baseURL: provider.baseUrl, apiKey: provider.apiKey }).chat(provider.model),
      messages: [...messages],
      tools: Object.fromEntries(tools.map((one) => [one.name, asSdkTool(one)])),
      stopWhen: stepCountIs(maxRounds),
      abortSignal: signal,
      ...this.settings(),
    });
    // The SDK reports failure by an event and by a finish reason. An adapter turns both into an error.
    for await (const part of result.fullStream) {
      if (part.type === "error") throw part.error;
      if (part.type === "abort") throw signal.reason;
      if (part.type === "text-delta") await caller?.text(part.text);
      if (part.type === "tool-call") await caller?.call(part.toolCallId, part.toolName);
      if (part.type === "tool-result" || part.type === "tool-error") await caller?.result(part.toolCallId);
    }
    if ((await result.finishReason) === "error") throw new Error("The SDK's finish reason is 'error'.");
    this.accept(await result.finishReason, await result.text);
    messages.push(...(await result.response).messages);
    return result.text;
  }
}

/** The same, with the SDK's own timeout, and with its finish reason heeded. */
class VercelAIHardened extends VercelAI {
  protected override settings(): Settings {
    return { timeout: { stepMs: 600_000 } };
  }

  protected override accept(finishReason: FinishReason, text: string): void {
    if (finishReason !== "stop" || !text) throw new Error(`No whole answer; the finish reason is '${finishReason}'.`);
  }
}

// `node dist/adapter.js hardened` serves both.
serve(VercelAI, ...(process.argv.includes("hardened") ? [VercelAIHardened] : []));
