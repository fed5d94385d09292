// The world as a driver sees it, built from the list of fakes in the `start` message.

import { decode, decodeError, encode } from "./values.mjs";

let lastId = 0;

export class Operations {
  #pending = new Map();

  constructor(send) {
    this.send = send;
  }

  async perform(fake, name, args, signal) {
    signal?.throwIfAborted();
    const id = ++lastId;
    const abandon = () => this.send({ type: "abandon", id });
    signal?.addEventListener("abort", abandon);
    const result = await new Promise((resolve) => {
      this.#pending.set(id, resolve);
      this.send({ type: "operate", id, fake, name, args: encode(args) });
    });
    signal?.removeEventListener("abort", abandon);
    if (result.cancelled) throw signal?.reason ?? new Error("The scenario has ended.");
    if (result.error) throw decodeError(result.error);
    return decode(result.value);
  }

  resolve(result) {
    this.#pending.get(result.id)?.(result);
    this.#pending.delete(result.id);
  }
}

function makeFake(fake, definitions, operations) {
  const method = (name, parameters) => (...given) => {
    const signal = given.at(-1) instanceof AbortSignal ? given.pop() : undefined;
    const args = parameters.map((key, index) => [key, given[index]]).filter(([, value]) => value !== undefined);
    return operations.perform(fake, name, Object.fromEntries(args), signal);
  };
  return Object.fromEntries(Object.entries(definitions).map(([name, parameters]) => [name, method(name, parameters)]));
}

function makeStore(store) {
  let lastTransaction = 0;
  const table = (tx) => ({
    get: (key) => store.get(key, tx),
    put: (key, value) => store.put(key, value, tx),
    delete: (key) => store.delete(key, tx),
    keys: (prefix) => store.keys(prefix, tx),
  });
  async function transaction(work) {
    const tx = ++lastTransaction;
    try {
      await store.begin(tx);
      const result = await work(table(tx));
      await store.commit(tx);
      return result;
    } catch (error) {
      await store.rollback(tx);
      throw error;
    }
  }
  return { ...table(undefined), transaction };
}

/** A cancel ends the wait for a caller that is stuck. What is shown after the cancel still reaches it. */
export function makeCaller(turn, start, operations, signal) {
  const fake = makeFake("caller", start.fakes.caller, operations);
  const method = (name, count) => async (...given) => {
    await fake[name](turn, ...given.slice(0, count), ...(signal.aborted ? [] : [signal]));
  };
  const counts = { text: 1, retract: 0, call: 2, result: 1, end: 1 };
  return Object.fromEntries(Object.entries(counts).map(([name, count]) => [name, method(name, count)]));
}

export async function makeWorld(start, operations) {
  const fakes = Object.fromEntries(
    Object.entries(start.fakes).map(([name, definitions]) => [name, makeFake(name, definitions, operations)]),
  );
  const tools = (await fakes.tools.describe()).map(({ name, description, parameters, needs_approval }) => ({
    name,
    description,
    parameters,
    needsApproval: needs_approval,
    call: (args, signal) => fakes.tools.call(name, args ?? null, signal),
  }));
  const endpoint = (given) => ({
    baseUrl: given.base_url,
    model: given.model,
    get apiKey() {
      return given.api_key; // which changes when the key expires
    },
  });
  return {
    provider: endpoint(start.provider),
    fallback: endpoint(start.fallback),
    maxRounds: start.max_rounds,
    budget: start.budget ?? null,
    tmpPath: start.tmp_path,
    tools,
    store: makeStore(fakes.store),
    owner: fakes.owner,
    channel: fakes.channel,
    fakes,
    url: (fake) => `${new URL(start.provider.base_url).origin}/${fake}`,
  };
}
