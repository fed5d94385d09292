// Values and errors as the protocol writes them.

import { inspect } from "node:util";

const IN_FULL = { depth: null, maxStringLength: null, breakLength: Infinity, compact: true };

function map(value, convert) {
  if (Array.isArray(value)) return value.map(convert);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, convert(item)]));
}

export function encode(value) {
  if (value instanceof Uint8Array) return { $bytes: Buffer.from(value).toString("base64") };
  if (typeof value === "bigint") return Number(value);
  return value !== null && typeof value === "object" ? map(value, encode) : (value ?? null);
}

export function decode(value) {
  if (value === null || typeof value !== "object") return value;
  return "$bytes" in value ? Buffer.from(value.$bytes, "base64") : map(value, decode);
}

/** It takes whatever can be thrown: a call whose end is never sent would be judged to hang. */
export function encodeError(error) {
  if (!(error instanceof Error)) return { type: "Error", message: inspect(error, IN_FULL) };
  const described = { type: String(error.name), message: String(error.message), trace: String(error.stack ?? "") };
  try {
    return error.args ? { ...described, args: encode(error.args) } : described;
  } catch {
    return described; // some library's own `args`, with a cycle in it
  }
}

export function decodeError({ type, message, args }) {
  return Object.assign(new Error(message), { name: type, args: decode(args ?? []) });
}
