// Virtual time: fake timers that move when the harness says, and a way to know that nothing else can run.

import { ChildProcess } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import FakeTimers from "@sinonjs/fake-timers";
import { Outside } from "./outside.mjs";

const { setImmediate: realImmediate, setTimeout: realTimeout, setInterval: realInterval } = globalThis;
const realNow = performance.now.bind(performance);
const nextTurn = () => new Promise((resolve) => realImmediate(resolve));
const moment = () => new Promise((resolve) => realTimeout(resolve, 1));

const QUIET_TURNS = 3;

export class Clock {
  #fake = FakeTimers.install({
    now: Date.now(),
    toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date", "performance", "hrtime"],
    shouldClearNativeTimers: true,
  });
  #outside = new Outside();
  #activity = 0;
  #origin = 0; // the fake clock's reading when the scenario began
  #now = 0;
  #isVirtual = false;

  constructor() {
    AbortSignal.timeout = (delay) => {
      const controller = new AbortController();
      setTimeout(() => controller.abort(new DOMException("The operation timed out.", "TimeoutError")), delay);
      return controller.signal;
    };
    syncBuiltinESMExports();
    let last = realNow();
    realInterval(() => {
      const [then, now] = [last, (last = realNow())];
      if (!this.#isVirtual) this.#fake.tick(now - then); // while modules load, and on the real clock
    }, 5).unref();
  }

  /** The first `fetch` compiles its parser in the background, where no list of resources shows it. */
  async warmUp() {
    const server = http.createServer((_, response) => response.setHeader("connection", "close").end());
    await once(server.listen(0, "127.0.0.1"), "listening");
    await (await fetch(`http://127.0.0.1:${server.address().port}`)).text();
    server.close();
  }

  begin({ virtual_time, date, now, provider, clock }) {
    handOn(clock ?? {});
    this.#isVirtual = virtual_time;
    this.#outside.providerPort = Number(new URL(provider.base_url).port);
    this.#origin = date * 1000;
    this.#now = Math.floor(now * 1000);
    if (virtual_time) this.#fake.setSystemTime(this.#origin + this.#now);
  }

  moveTo(seconds, progress) {
    this.#outside.progress = progress;
    this.#now = Math.floor(seconds * 1000 + 1e-6);
    this.#fireDueTimers();
  }

  noteActivity() {
    this.#activity += 1;
  }

  async settle() {
    const outside = this.#outside;
    for (let quiet = 0, waited = 0, before; quiet < QUIET_TURNS; ) {
      this.#fireDueTimers();
      // Threads are looked at before the last turns, in which the result of one that has just ended arrives.
      const busy = outside.isBusy() || (quiet === 1 && outside.hasRunningThread());
      await (busy && ++waited > 50 ? moment() : nextTurn());
      const state = `${this.#activity} ${outside.traffic()}`;
      quiet = state === before && !busy && !outside.isBusy() && this.#nextTimer() > this.#now ? quiet + 1 : 0;
      before = state;
    }
    const due = this.#nextTimer();
    const next = due === Infinity ? null : Math.ceil(due) / 1000;
    return { next, connections: outside.connections(), waits: outside.waits(), children: outside.children() };
  }

  #fireDueTimers() {
    this.#fake.tick(Math.max(0, this.#origin + this.#now - this.#fake.now));
  }

  #nextTimer() {
    const { timers = {} } = this.#fake;
    const all = timers instanceof Map ? [...timers.values()] : Object.values(timers);
    return all.reduce((first, timer) => Math.min(first, timer.callAt - this.#origin), Infinity);
  }
}

/** Each child process lives by the harness's clock, whatever environment it is given. */
function handOn(variables) {
  Object.assign(process.env, variables); // for `spawnSync`, which does not pass below
  const { spawn } = ChildProcess.prototype;
  ChildProcess.prototype.spawn = function (options) {
    const others = (options.envPairs ?? []).filter((pair) => !(pair.split("=")[0] in variables));
    const ours = Object.entries(variables).map((pair) => pair.join("="));
    return spawn.call(this, { ...options, envPairs: [...others, ...ours] });
  };
}

export function seedRandom(seed) {
  let state = seed;
  Math.random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}

/** A mistyped adapter must not spend real money. */
export function allowOnlyLoopback(onRefusal) {
  const connect = net.Socket.prototype.connect;
  net.Socket.prototype.connect = function (...args) {
    const [first, second] = args.flat();
    const host = (typeof first === "object" ? first.host : typeof second === "string" && second) || "localhost";
    if (/^(localhost|127(\.\d+){3}|::1)$/.test(host)) return connect.apply(this, args);
    onRefusal(host);
    process.nextTick(() => this.destroy(new Error(`Only loopback is allowed in a scenario, not ${host}`)));
    return this;
  };
}
