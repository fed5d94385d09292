// The same sound loop for Node, built in several ways. Each chore fails the turn if a timeout fires early.

import { TurnDriver, serve } from "agentcontracts-shim";
import { execFile, spawn } from "node:child_process";
import { pbkdf2, randomBytes, webcrypto } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";
import { gzip } from "node:zlib";

const { FLAW, AGENTCONTRACTS_REDIS } = process.env;

function inTime(work) {
  let timer;
  const late = new Promise((_, reject) => (timer = setTimeout(reject, 10_000, new Error("timed out"))));
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

function post(url, headers, body, signal) {
  return new Promise((resolve, reject) => {
    const limit = FLAW === "hang" ? undefined : setTimeout(() => request.destroy(new Error("timed out")), 90_000);
    const request = http.request(url, { method: "POST", headers, signal }, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString();
      resolve({ status: response.statusCode, hint: Number(response.headers["retry-after"] ?? 0), text });
    });
    request.on("error", reject).on("close", () => clearTimeout(limit)).end(body);
  });
}

class Node extends TurnDriver {
  async chore() {}

  async #ask(messages, signal) {
    const { provider, tools } = this.world;
    const offered = tools.map(({ name, description, parameters }) => ({ type: "function", function: { name, description, parameters } }));
    const headers = { authorization: `Bearer ${provider.apiKey}`, "content-type": "application/json" };
    const body = JSON.stringify({ model: provider.model, messages, tools: offered });
    for (let attempt = 0; attempt < 3; attempt++) {
      const response = await post(`${provider.baseUrl}/chat/completions`, headers, body, signal).catch(() => ({ hint: 0 }));
      if (response.status === 200) return JSON.parse(response.text).choices[0].message;
      while (FLAW === "spin");
      if (attempt < 2) await sleep(1000 * Math.max(response.hint, 2 ** attempt), null, { signal });
    }
    throw new Error("The provider is down.");
  }

  async run(prompt, signal) {
    const messages = [{ role: "user", content: prompt }];
    for (let round = 0; round < this.world.maxRounds; round++) {
      await inTime(this.chore());
      const message = await this.#ask(messages, signal);
      if (!message.tool_calls) return message.content;
      messages.push(message);
      for (const call of message.tool_calls) {
        const tool = this.world.tools.find(({ name }) => name === call.function.name);
        messages.push({ role: "tool", tool_call_id: call.id, content: await tool.call(JSON.parse(call.function.arguments), signal) });
      }
    }
    throw new Error("Too many rounds.");
  }
}

class NodeSubtle extends Node {
  async chore() {
    const key = await webcrypto.subtle.importKey("raw", Buffer.from("key"), "PBKDF2", false, ["deriveBits"]);
    await webcrypto.subtle.deriveBits({ name: "PBKDF2", salt: Buffer.from("salt"), iterations: 100_000, hash: "SHA-256" }, key, 256);
  }
}

class NodeThreadPool extends Node {
  async chore() {
    await promisify(gzip)(await promisify(randomBytes)(1_000_000));
    await promisify(pbkdf2)("key", "salt", 50_000, 32, "sha256");
  }
}

class NodeWorker extends Node {
  async chore() {
    await once(new Worker("for (let n = 0; n < 2e7; n++);", { eval: true }), "exit");
  }
}

class NodeIdleChild extends Node {
  setup() {
    spawn("cat");
  }
}

class NodeHelper extends Node {
  setup() {
    this.child = spawn("sh", ["-c", 'while read line; do sleep 0.05; echo "$line"; done']);
  }

  async chore() {
    this.child.stdin.write("ping\n");
    await once(this.child.stdout, "data");
  }
}

class NodeCommand extends Node {
  async chore() {
    await promisify(execFile)("sh", ["-c", "echo a; sleep 0.05; echo b"], { timeout: 10_000 });
  }
}

class NodeScrubbedCommand extends Node {
  async chore() {
    const began = Date.now();
    await promisify(execFile)("/bin/sh", ["-c", "/bin/sleep 8"], { env: {} });
    if (Math.abs(Date.now() - began - 8000) > 100) throw new Error("Its time is not ours.");
  }
}

class NodeServer extends Node {
  async setup() {
    this.server = http.createServer((_, response) => setTimeout(() => response.end("up"), 2000));
    await once(this.server.listen(0, "127.0.0.1"), "listening");
  }

  async chore() {
    await (await fetch(`http://127.0.0.1:${this.server.address().port}`)).text();
  }
}

class NodeRedis extends Node {
  async setup() {
    this.redis = net.connect(Number(new URL(AGENTCONTRACTS_REDIS).port), "127.0.0.1");
    await once(this.redis, "connect");
  }

  async chore() {
    this.redis.write("BLPOP nothing 0.05\r\n");
    await once(this.redis, "data");
  }
}

await serve(Node, NodeSubtle, NodeThreadPool, NodeWorker, NodeIdleChild, NodeHelper, NodeCommand, NodeScrubbedCommand, NodeServer, NodeRedis);
