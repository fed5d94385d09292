// Drivers for the Node shim. Each keeps its history in the world's store.
import { TurnDriver, serve } from "agentcontracts-shim";

class Drains extends TurnDriver {
  static features = ["sessions", "durable", "replicas"];
  static constants = { grace: 10 };
  turns = [];

  run(prompt) {
    this.turns.push(this.turn({ role: "user", content: prompt }));
    return this.turns.at(-1);
  }

  async turn(prompt) {
    const { provider, store, tools } = this.world;
    const messages = [...JSON.parse(Buffer.from((await store.get("history")) ?? "[]")), prompt];
    const offers = tools.map(({ name, parameters }) => ({ type: "function", function: { name, parameters } }));
    for (;;) {
      const response = await fetch(`${provider.baseUrl}/chat/completions`, {
        method: "POST",
        headers: { authorization: `Bearer ${provider.apiKey}` },
        body: JSON.stringify({ model: provider.model, messages, tools: offers }),
      });
      const reply = (await response.json()).choices[0].message;
      messages.push(reply);
      for (const { id, function: call } of reply.tool_calls ?? []) {
        const content = await tools.find(({ name }) => name === call.name).call(JSON.parse(call.arguments));
        messages.push({ role: "tool", tool_call_id: id, content });
      }
      if (!reply.tool_calls) return store.put("history", Buffer.from(JSON.stringify(messages))).then(() => reply.content);
    }
  }

  async shutdown() {
    await Promise.allSettled(this.turns);
  }
}

class Exits extends Drains {
  shutdown() {
    process.exit(0);
  }
}

await serve(Drains, Exits);
