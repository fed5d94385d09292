// What the runtime may be waiting for outside its event loop: background work, local services and children.

import crypto from "node:crypto";
import diagnostics from "node:diagnostics_channel";
import fs from "node:fs";
import net from "node:net";
import zlib from "node:zlib";

// What Node lists while the thread pool, the kernel or the event loop still owes it something.
const BUSY = /^(FSReq|FileHandleCloseReq|CloseReq|Connect|Shutdown|.*WriteWrap|GetAddrInfo|Immediate)/;
const BACKGROUND_CRYPTO = /^(pbkdf2|scrypt|hkdf|argon2|sign|verify|(random|generate|check)(?!.*Sync).*)$/;

/** Replaces a method by `wrapper(call, args, self)`, and keeps what `util.promisify` reads on it. */
function wrap(owner, name, wrapper) {
  const real = owner[name];
  const wrapped = function (...args) {
    return wrapper((...given) => real.apply(this, given), args, this);
  };
  for (const key of Object.getOwnPropertySymbols(real)) wrapped[key] = real[key];
  Object.defineProperty(owner, name, { value: wrapped, configurable: true, writable: true });
}

export class Outside {
  providerPort;
  progress = 0; // how often the runtime has touched the world, as the harness counts it
  #jobs = 0;
  #moves = 0;
  #compressing = new Set();
  #sockets = new Set();
  #children = new Set();
  #owingWorkers = new Set();
  #servers = new Set();
  #peers = new WeakMap(); // for each stream, whether its other end owes an answer, and when it last spoke

  constructor() {
    this.#countJobs();
    this.#followStreams();
    diagnostics.subscribe("net.client.socket", ({ socket }) => {
      this.#sockets.add(socket.setNoDelay().once("close", () => this.#sockets.delete(socket)));
    });
    diagnostics.subscribe("child_process", ({ process: child }) => {
      this.#children.add(child.once("close", () => this.#children.delete(child)));
    });
    process.on("worker", (worker) => {
      // A worker owes a message from its start, and again whenever it is sent one.
      const answered = () => this.#owingWorkers.delete(worker);
      this.#owingWorkers.add(worker.on("exit", answered));
      wrap(worker, "emit", (emit, args) => (args[0] === "message" && answered(), emit(...args)));
      wrap(worker, "postMessage", (post, args) => (this.#owingWorkers.add(worker), post(...args)));
    });
    wrap(net.Server.prototype, "listen", (listen, args, server) => {
      // With Nagle's algorithm the kernel would hold bytes back for a while, which looks like idleness.
      this.#servers.add(server.on("connection", (socket) => socket.setNoDelay()));
      return listen(...args);
    });
  }

  /** Node does not list the work that `crypto` and `zlib` hand to its thread pool. */
  #countJobs() {
    const counted = (call, args) => {
      const callback = args.at(-1);
      if (typeof callback !== "function") return call(...args);
      let open = 1;
      const close = () => void ((this.#jobs -= open), (open = 0));
      this.#jobs += 1;
      try {
        return call(...args.slice(0, -1), (...results) => (close(), callback(...results)));
      } catch (error) {
        close();
        throw error;
      }
    };
    for (const name of Object.keys(crypto)) if (BACKGROUND_CRYPTO.test(name)) wrap(crypto, name, counted);
    const subtle = Object.getPrototypeOf(crypto.webcrypto.subtle);
    for (const name of Object.keys(subtle)) {
      wrap(subtle, name, (call, args) => ((this.#jobs += 1), call(...args).finally(() => (this.#jobs -= 1))));
    }
    let base = zlib.Gzip.prototype;
    while (!Object.hasOwn(base, "_transform")) base = Object.getPrototypeOf(base);
    wrap(base, "_transform", (call, [chunk, encoding, done], stream) => {
      this.#compressing.add(stream);
      return call(chunk, encoding, (...results) => (this.#compressing.delete(stream), done(...results)));
    });
  }

  #followStreams() {
    wrap(net.Socket.prototype, "write", (write, args, socket) => {
      const word = String(args[0].slice?.(0, 24)).match(/[A-Za-z]{3,}/)?.[0] ?? "";
      this.#peer(socket).request ??= word; // its first word tells a long poll from a query
      this.#peer(socket).wroteAt = ++this.#moves;
      return write(...args);
    });
    wrap(net.Socket.prototype, "push", (push, args, socket) => {
      Object.assign(this.#peer(socket), { request: null, spokeAt: this.progress, readAt: ++this.#moves });
      return push(...args);
    });
  }

  #peer(stream) {
    return this.#peers.get(stream) ?? this.#peers.set(stream, { request: null }).get(stream);
  }

  /** Whether something will happen in a moment without any timer. */
  isBusy() {
    for (const stream of this.#compressing) if (stream.destroyed) this.#compressing.delete(stream);
    // A stream whose reader lags stops in the middle of a chunk, and is then no longer at work.
    const compressing = [...this.#compressing].some((stream) => stream.readableLength < stream.readableHighWaterMark);
    const connecting = [...this.#sockets].some((socket) => socket.connecting);
    return this.#jobs > 0 || compressing || connecting || process.getActiveResourcesInfo().some((name) => BUSY.test(name));
  }

  /** On Linux this also sees worker threads and native add-ons at work. */
  hasRunningThread() {
    if (process.platform !== "linux") return false;
    return fs.readdirSync("/proc/self/task").some((thread) => {
      try {
        return thread !== String(process.pid) && /\) [RD] /.test(fs.readFileSync(`/proc/self/task/${thread}/stat`, "latin1"));
      } catch {
        return false; // it has just ended
      }
    });
  }

  /** A text that changes whenever bytes have moved. */
  traffic() {
    const streams = [...this.#sockets, ...[...this.#children].flatMap((child) => child.stdio ?? [])];
    return streams.map((stream) => `${stream?.bytesWritten}/${stream?.bytesRead}`).join();
  }

  #open() {
    return [...this.#sockets].filter((socket) => !socket.destroyed && !socket.readableEnded);
  }

  connections() {
    return this.#open()
      .filter((socket) => socket.remotePort === this.providerPort)
      .map((socket) => ({ port: socket.localPort, sent: socket.bytesWritten, received: socket.bytesRead }));
  }

  waits() {
    const ours = [this.providerPort, ...[...this.#servers].map((server) => server.address()?.port ?? null)];
    const workers = this.#owingWorkers.size ? [{ what: "a message from a worker thread", kind: "answer" }] : [];
    return workers.concat(this.#open().flatMap((socket) => {
      const { request, spokeAt } = this.#peer(socket);
      const name = socket.remotePort < 32768 ? `port ${socket.remotePort}` : "a local service";
      if (ours.includes(socket.remotePort)) return [];
      if (request !== null) return [{ what: `an answer from ${name} to '${request}'`, kind: "answer" }];
      return spokeAt === this.progress ? [{ what: name, kind: "more" }] : [];
    }));
  }

  /** The harness can see whether a child runs or sleeps, but not whether it has answered. */
  children() {
    return [...this.#children].filter(({ pid }) => pid).map(({ pid, stdin, stdout }) => {
      // A child that `exec` starts has an open input too, but is never written to.
      const converses = stdin && stdout && !stdin.writableEnded && stdin.bytesWritten > 0;
      return { pid, owes: !converses || this.#peer(stdin).wroteAt > (this.#peer(stdout).readAt ?? 0) };
    });
  }
}
