// An adapter for pytest-agentcontracts. Replace the loop in `run` with a call to your own runtime.

import { TurnDriver, serve } from "agentcontracts-shim"; // first, so that your runtime gets its timers

class MyRuntime extends TurnDriver {
  static wire = "openai-chat";

  async run(prompt, signal) {
    const { provider, tools, maxRounds } = this.world;
    const messages = [{ role: "user", content: prompt }];
    const offered = tools.map(({ name, description, parameters }) => ({
      type: "function",
      function: { name, description, parameters },
    }));
    for (let round = 0; round < maxRounds; round++) {
      const response = await fetch(`${provider.baseUrl}/chat/completions`, {
        method: "POST",
        headers: { authorization: `Bearer ${provider.apiKey}`, "content-type": "application/json" },
        body: JSON.stringify({ model: provider.model, messages, tools: offered }),
        signal,
      });
      if (!response.ok) throw new Error(`The provider answered ${response.status}: ${await response.text()}`);
      const { message } = (await response.json()).choices[0];
      messages.push(message);
      if (!message.tool_calls?.length) return message.content ?? "";
      for (const call of message.tool_calls) {
        const tool = tools.find(({ name }) => name === call.function.name);
        const content = await tool.call(JSON.parse(call.function.arguments), signal);
        messages.push({ role: "tool", tool_call_id: call.id, content });
      }
    }
    throw new Error(`No answer after ${maxRounds} rounds`);
  }
}

serve(MyRuntime);
