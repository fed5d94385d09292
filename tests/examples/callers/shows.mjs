// A loop on Node that uses each of the caller's methods.

import { TurnDriver, serve } from "agentcontracts-shim";

class Shows extends TurnDriver {
  static features = ["streaming", "events"];

  async run(prompt, signal, { caller }) {
    const messages = [{ role: "user", content: prompt }];
    for (let round = 0; round < this.world.maxRounds; round++) {
      const { content, calls, reason } = await this.ask(messages, signal);
      await caller.text(content);
      if (!reason) {
        if (!process.argv.includes("never-retracts")) await caller.retract();
        continue;
      }
      if (!calls.length) return await caller.end("completed"), content;
      messages.push({ role: "assistant", content, tool_calls: calls });
      for (const { id, function: order } of calls) {
        await caller.call(id, order.name);
        const tool = this.world.tools.find((one) => one.name === order.name);
        messages.push({ role: "tool", tool_call_id: id, content: await tool.call(JSON.parse(order.arguments), signal) });
        await caller.result(id);
      }
    }
    throw new Error("Too many rounds");
  }

  async ask(messages, signal) {
    const { baseUrl, apiKey, model } = this.world.provider;
    const tools = this.world.tools.map(({ name, parameters }) => ({ type: "function", function: { name, parameters } }));
    const response = await fetch(`${baseUrl}/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${apiKey}` },
      body: JSON.stringify({ model, messages, tools, stream: true }),
      signal,
    });
    let body = "";
    try {
      for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) body += chunk;
    } catch {
      signal.throwIfAborted();
    }
    const reply = { content: "", calls: [], reason: null };
    for (const [, data] of body.matchAll(/^data: (\{.*)$/gm)) {
      for (const { delta, finish_reason } of JSON.parse(data).choices) {
        reply.content += delta.content ?? "";
        reply.reason ??= finish_reason;
        for (const { index, ...part } of delta.tool_calls ?? []) {
          if (reply.calls[index]) reply.calls[index].function.arguments += part.function.arguments;
          else reply.calls[index] = part;
        }
      }
    }
    return reply;
  }
}

await serve(Shows);
