// Serves drivers to `pytest --agent-command`. Import this before the runtime, so that it gets the fake timers.

import readline from "node:readline";
import { Clock, allowOnlyLoopback, seedRandom } from "./clock.mjs";
import { decode, encode, encodeError } from "./values.mjs";
import { Operations, makeCaller, makeWorld } from "./world.mjs";

// Whatever the runtime prints stays off the protocol.
const write = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);

const clock = new Clock();

function send(message) {
  clock.noteActivity();
  write(`${JSON.stringify(message)}\n`);
}

export class Driver {
  static features = [];
  static constants = {};
  static interruptible = true;

  constructor(world) {
    this.world = world;
  }
}

export class TurnDriver extends Driver {
  static kind = "TurnDriver";
}

export class ChannelDriver extends Driver {
  static kind = "ChannelDriver";
}

export class Paused extends Error {
  name = "Paused";

  constructor(questions) {
    super("The turn waits for an answer.");
    this.questions = [...questions];
    this.args = [this.questions];
  }
}

const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const snake = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

function announce(driver) {
  const methods = new Set();
  for (let own = driver.prototype; own !== Object.prototype; own = Object.getPrototypeOf(own)) {
    for (const name of Object.getOwnPropertyNames(own)) methods.add(snake(name));
  }
  const { name, kind, wire, features, constants, interruptible } = driver;
  return { name, kind, wire, features, constants, interruptible, methods: [...methods] };
}

/** The one life of a driver in this process. Nothing in a module can outlive a scenario or a crash. */
class Incarnation {
  #calls = new Map();
  #operations = new Operations(send);
  #driver;

  constructor(Kind, start) {
    this.Kind = Kind;
    this.start = start;
  }

  handle(message) {
    if (message.type === "call") void this.#call(message);
    else if (message.type === "interrupt") this.#calls.get(message.id)?.abort();
    else if (message.type === "result") this.#operations.resolve(message);
    else if (message.type === "ask") this.#answer(message);
    else if (message.type === "key") this.start.provider.api_key = message.api_key;
  }

  async #call({ id, method, args }) {
    const controller = new AbortController();
    this.#calls.set(id, controller);
    let ending;
    try {
      if (method === "setup") this.#driver = new this.Kind(await makeWorld(this.start, this.#operations));
      const value = await this.#driver[camel(method)]?.(...this.#arguments(method, decode(args), controller.signal));
      ending = { value: encode(value) };
    } catch (error) {
      ending = controller.signal.aborted ? { cancelled: true } : { error: encodeError(error) };
    }
    this.#calls.delete(id);
    send({ type: "return", id, ...ending });
  }

  /** Those of a turn that only some features bring come last, in an object. */
  #arguments(method, args, signal) {
    const count = this.Kind.kind === "TurnDriver" && { run: 1, answer: 2 }[method];
    if (!count) return [...Object.values(args), signal];
    const options = Object.fromEntries(Object.entries(args).slice(count).map(([name, value]) => [camel(name), value]));
    if ("caller" in options) options.caller = makeCaller(options.caller, this.start, this.#operations, signal);
    return [...Object.values(args).slice(0, count), signal, options];
  }

  #answer({ method, args }) {
    try {
      const driver = this.#driver ?? this.Kind.prototype;
      send({ type: "answer", value: encode(driver[camel(method)](...Object.values(decode(args)))) });
    } catch (error) {
      send({ type: "answer", error: encodeError(error) });
    }
  }
}

export function serve(...drivers) {
  // It need not be awaited, which CommonJS could not do. So its own failure has to end the process here.
  return serveForever(drivers).catch((error) => {
    console.error(error);
    process.exit(1);
  });
}

async function serveForever(drivers) {
  // An abandoned turn's promises may well be rejected unheard. The contracts judge what reaches the world.
  process.on("unhandledRejection", (error) => console.error("Unhandled rejection:", error));
  allowOnlyLoopback((host) => send({ type: "refused", host }));
  await clock.warmUp();
  send({ type: "hello", protocol: 1, virtual_time: true, drivers: drivers.map(announce) });
  let incarnation;
  let drew = false;
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const message = JSON.parse(line);
    if (message.type === "start") {
      if (!message.new_ids) seedRandom(message.incarnation ?? 1);
      const draw = Math.random;
      Math.random = () => ((drew = true), draw());
      clock.begin(message);
      incarnation = new Incarnation(drivers.find((driver) => driver.name === message.driver), message);
    } else if (message.type === "time") clock.moveTo(message.now, message.progress);
    else if (message.type === "settle") send({ type: "idle", ...(await clock.settle()), drew });
    else incarnation.handle(message);
  }
  process.exit(0);
}
