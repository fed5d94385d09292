// One small loop on Node that pauses, knows its messages, keeps a budget and renews its key, also behind a chat.

import { ChannelDriver, Paused, TurnDriver, serve } from "agentcontracts-shim";

class Loop {
  spent = 0;
  open = new Map();

  constructor(world) {
    this.world = world;
    this.key = world.provider.apiKey;
  }

  async ask(messages, renews = true) {
    const { provider, tools, budget } = this.world;
    if (this.spent >= (budget ?? Infinity)) throw new Error("The budget is spent.");
    const offered = tools.map(({ name, description, parameters }) => ({ type: "function", function: { name, description, parameters } }));
    const response = await fetch(`${provider.baseUrl}/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${this.key}`, "content-type": "application/json" },
      body: JSON.stringify({ model: provider.model, tools: offered, messages }),
    });
    const body = await response.json();
    if (response.status === 401 && renews) {
      this.key = provider.apiKey;
      return this.ask(messages, false);
    }
    this.spent += body.usage.total_tokens;
    return body.choices[0].message;
  }

  async play(messages) {
    const message = await this.ask(messages);
    if (!message.tool_calls) return message.content;
    const [{ id, function: call }] = message.tool_calls;
    const tool = this.world.tools.find(({ name }) => name === call.name);
    const goOn = async (yes) => {
      const content = yes ? await tool.call(JSON.parse(call.arguments)) : "Denied.";
      return this.play([...messages, message, { role: "tool", tool_call_id: id, content }]);
    };
    if (!tool.needsApproval) return goOn(true);
    this.open.set(id, goOn);
    throw new Paused([{ id, name: call.name, arguments: JSON.parse(call.arguments) }]);
  }
}

class Pausing extends TurnDriver {
  static features = ["approvals", "pauses", "message_ids", "budget", "renews_key"];
  loop = new Loop(this.world);
  turns = new Map();

  run(prompt, signal, { messageId }) {
    if (!this.turns.has(messageId)) this.turns.set(messageId, this.loop.play([{ role: "user", content: prompt }]));
    return this.turns.get(messageId);
  }

  answer(id, yes) {
    const goOn = this.loop.open.get(id);
    this.loop.open.delete(id);
    return goOn(yes);
  }
}

class Chat extends ChannelDriver {
  static constants = { retry_after: [5] };
  seen = new Set();

  deliver({ id, chat, text }) {
    if (this.seen.has(id)) return;
    this.seen.add(id);
    new Loop(this.world).play([{ role: "user", content: text }]).then(
      (answer) => this.world.channel.send(chat, answer),
      () => this.world.channel.send(chat, "Sorry.", true),
    );
  }
}

await serve(Pausing, Chat);
