export type Json = Record<string, unknown>;

export interface Tool {
  name: string;
  description: string;
  /** JSON Schema. */
  parameters: Json;
  needsApproval: boolean;
  call(args: unknown, signal?: AbortSignal): Promise<string>;
}

export interface Table {
  get(key: string): Promise<Uint8Array | null>;
  put(key: string, value: Uint8Array): Promise<void>;
  delete(key: string): Promise<void>;
  keys(prefix?: string): Promise<string[]>;
}

/** An operation takes its arguments in the order of its definition, and then an optional signal. */
export type Fake = Record<string, (...args: any[]) => Promise<any>>;

export interface World {
  /** Under the feature `renews_key`, `apiKey` changes when the key expires. */
  provider: { baseUrl: string; readonly apiKey: string; model: string };
  /** A second provider, for the feature `fallback`. */
  fallback: World["provider"];
  maxRounds: number;
  /** For the feature `budget`: the tokens that the runtime may spend. */
  budget: number | null;
  /** A folder whose contents outlive a crash. */
  tmpPath: string;
  tools: Tool[];
  store: Table & { transaction<T>(work: (table: Table) => Promise<T>): Promise<T> };
  owner: { approve(name: string, args: unknown): Promise<boolean>; notify(text: string): Promise<void> };
  /** For a `ChannelDriver`. `failed` marks a notice that the message gets no answer. */
  channel: { send(chat: string, text: string, failed?: boolean, signal?: AbortSignal): Promise<void> };
  /** Every fake by its name, a suite's own too. */
  fakes: Record<string, Fake>;
  /** The address of a fake that is served over HTTP, such as "mcp". */
  url(fake: string): string;
}

/**
 * Methods are the Python driver's in camel case. Each gets its arguments in order, and then a signal that
 * aborts when the user cancels. An error's `name` and optional `args` say which declared error it is.
 */
export abstract class Driver {
  static kind: string;
  static wire?: string;
  static features: string[];
  /** By their Python names, such as `{ max_rounds: 20 }`. */
  static constants: Json;
  /** Set it to false if the runtime cannot be cancelled. */
  static interruptible: boolean;
  readonly world: World;
  constructor(world: World);
  setup?(): void | Promise<void>;
  teardown?(): void | Promise<void>;
  /** What SIGTERM does. The process dies when this ends, or else after the constant `grace`, in seconds. */
  shutdown?(): void | Promise<void>;
}

/** Pass on what the runtime shows, before `run` returns. Each method may be slow, reject, or never settle. */
export interface Caller {
  text(piece: string): Promise<void>;
  /** The text of the model's current reply is taken back. */
  retract(): Promise<void>;
  call(id: string, name: string): Promise<void>;
  /** That call is over, whether it has worked, failed or been refused. */
  result(id: string): Promise<void>;
  /** The runtime's own last event, if it has one. */
  end(how: "completed" | "failed" | "cancelled" | "paused"): Promise<void>;
}

/** Each is given only to a driver with its feature. `session` and `images` are not given in every turn. */
export interface RunOptions {
  /** For the feature `events`. */
  caller?: Caller;
  session?: string;
  images?: Uint8Array[];
  /** For the feature `message_ids`: the same id is the same message, sent again. */
  messageId?: string;
}

/** A call that waits for a yes. */
export interface Question {
  id: string;
  name: string;
  arguments: Json;
}

/** For the feature `pauses`: throw it with every open question when the turn stops to ask. */
export class Paused extends Error {
  constructor(questions: Iterable<Question>);
  questions: Question[];
}

export abstract class TurnDriver extends Driver {
  /** Returning means "completed, with this text"; throwing means "failed". */
  abstract run(prompt: string, signal: AbortSignal, options: RunOptions): Promise<string | object>;
  /** For the feature `pauses`: go on with the question's turn, and end as `run` does. */
  answer?(id: string, yes: boolean, signal: AbortSignal, options: RunOptions): Promise<string | object>;
  /** For the feature `usage`: the input and output tokens of all turns. */
  usage?(): [number, number] | Promise<[number, number]>;
  resume?(signal: AbortSignal): Promise<string | object | null>;
  isSideRequest?(body: Json): boolean;
  /** For a runtime that reads calls from text: the model's whole reply for one call, and for the answer. */
  writeCall?(name: string, args: Json, thought: string): string;
  writeAnswer?(text: string): string;
}

/** Each delivery of one message has the same `id`. `attempt` counts them from 1. */
export interface ChannelMessage {
  id: string;
  chat: string;
  text: string;
  attempt: number;
}

/** A runtime behind a chat platform. Its replies go to `world.channel.send`. */
export abstract class ChannelDriver extends Driver {
  /** Returning acknowledges the message; throwing refuses it. */
  abstract deliver(message: ChannelMessage, signal: AbortSignal): void | Promise<void>;
  isSideRequest?(body: Json): boolean;
}

/** Speaks the protocol on the standard streams, until pytest closes them. */
export function serve(...drivers: (new (world: World) => Driver)[]): Promise<void>;
