// Values and errors as the protocol writes them.

function map(value, convert) {
  if (Array.isArray(value)) return value.map(convert);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, convert(item)]));
}

export function encode(value) {
  if (value instanceof Uint8Array) return { $bytes: Buffer.from(value).toString("base64") };
  return value !== null && typeof value === "object" ? map(value, encode) : (value ?? null);
}

export function decode(value) {
  if (value === null || typeof value !== "object") return value;
  return "$bytes" in value ? Buffer.from(value.$bytes, "base64") : map(value, decode);
}

export function encodeError(error) {
  if (!(error instanceof Error)) return { type: "Error", message: JSON.stringify(error) ?? String(error) };
  const { name: type, message, stack: trace, args } = error;
  return { type, message, trace, ...(args ? { args: encode(args) } : {}) };
}

export function decodeError({ type, message, args }) {
  return Object.assign(new Error(message), { name: type, args: decode(args ?? []) });
}
