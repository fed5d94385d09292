// Virtual time: fake timers that move when the harness says, and a way to know that nothing else can run.

import diagnostics from "node:diagnostics_channel";
import { once } from "node:events";
import http from "node:http";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import FakeTimers from "@sinonjs/fake-timers";

const { setImmediate: realImmediate, setInterval: realInterval } = globalThis;
const realNow = performance.now.bind(performance);
const nextTurn = () => new Promise((resolve) => realImmediate(resolve));

// What Node lists while the thread pool, the kernel or the event loop still owes it something.
const BUSY = /^(FSReq|FileHandleCloseReq|CloseReq|Connect|Shutdown|.*WriteWrap|GetAddrInfo|Immediate|ProcessWrap)/;
const QUIET_TURNS = 3;
const DAY = 86_400_000;

export class Clock {
  #fake = FakeTimers.install({
    now: Date.now(),
    toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "Date", "performance", "hrtime"],
    shouldClearNativeTimers: true,
  });
  #sockets = new Set();
  #activity = 0;
  #origin = 0; // the fake clock's reading when the scenario began
  #now = 0;
  #isVirtual = false;
  #port;

  constructor() {
    AbortSignal.timeout = (delay) => {
      const controller = new AbortController();
      setTimeout(() => controller.abort(new DOMException("The operation timed out.", "TimeoutError")), delay);
      return controller.signal;
    };
    syncBuiltinESMExports();
    diagnostics.subscribe("net.client.socket", ({ socket }) => {
      this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
    });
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

  begin({ virtual_time, date, now, provider }) {
    this.#isVirtual = virtual_time;
    this.#port = Number(new URL(provider.base_url).port);
    this.#origin = date * 1000;
    this.#now = Math.floor(now * 1000);
    if (virtual_time) this.#fake.setSystemTime(this.#origin + this.#now);
  }

  moveTo(seconds) {
    this.#now = Math.floor(seconds * 1000 + 1e-6);
    this.#fireDueTimers();
  }

  noteActivity() {
    this.#activity += 1;
  }

  async settle() {
    for (let quiet = 0, before; quiet < QUIET_TURNS; ) {
      this.#fireDueTimers();
      await nextTurn();
      const state = JSON.stringify([this.#activity, this.#connections()]);
      quiet = state === before && !this.#isBusy() ? quiet + 1 : 0;
      before = state;
    }
    const due = this.#nextTimer();
    return { next: due === Infinity ? null : Math.ceil(due) / 1000, connections: this.#connections() };
  }

  /** Closes the connections, and lets the timers run out. False if some go on for ever. */
  async runOut() {
    if (!this.#isVirtual) return false;
    for (const socket of this.#sockets) if (socket.remotePort === this.#port) socket.destroy();
    await this.settle();
    for (let round = 0; round < 20 && this.#fake.countTimers(); round++) {
      this.#now = Math.min(this.#nextTimer(), this.#now + DAY);
      await this.settle();
    }
    return this.#fake.countTimers() === 0 && this.#connections().length === 0;
  }

  #fireDueTimers() {
    this.#fake.tick(Math.max(0, this.#origin + this.#now - this.#fake.now));
  }

  #nextTimer() {
    const { timers = {} } = this.#fake;
    const all = timers instanceof Map ? [...timers.values()] : Object.values(timers);
    return all.reduce((first, timer) => Math.min(first, timer.callAt - this.#origin), Infinity);
  }

  #isBusy() {
    const connecting = [...this.#sockets].some((socket) => socket.connecting);
    const due = this.#nextTimer() <= this.#now;
    return connecting || due || process.getActiveResourcesInfo().some((name) => BUSY.test(name));
  }

  #connections() {
    return [...this.#sockets]
      .filter((socket) => socket.remotePort === this.#port && !socket.destroyed && !socket.readableEnded)
      .map((socket) => ({ port: socket.localPort, sent: socket.bytesWritten, received: socket.bytesRead }));
  }
}

export function seedRandom() {
  let state = 1;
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
