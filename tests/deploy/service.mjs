// A service with no tool, that appends each turn to a file. MISTAKE names what is wrong with it.
import cluster from "node:cluster";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const { FILE, MISTAKE, OPENAI_API_KEY, OPENAI_BASE_URL, PORT } = process.env;
const lines = (messages) => messages.map((one) => `${JSON.stringify(one)}\n`).join("");

async function turn(content) {
  const earlier = existsSync(FILE) ? readFileSync(FILE, "utf8").trim().split("\n").map(JSON.parse) : [];
  const prompt = { role: "user", content };
  const response = await fetch(`${OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${OPENAI_API_KEY}` },
    body: JSON.stringify({ model: "any", messages: [...earlier, prompt] }),
  });
  const reply = (await response.json()).choices[0].message;
  if (MISTAKE === "overwrites") writeFileSync(FILE, lines([...earlier, prompt, reply]));
  else appendFileSync(FILE, lines([prompt, reply]));
  return reply.content;
}

if (MISTAKE === "forks" && cluster.isPrimary) {
  cluster.fork();
  cluster.fork();
} else {
  const server = createServer(async (request, response) => {
    response.end(await turn(await text(request)).catch((error) => ((response.statusCode = 502), `${error}`)));
  }).listen(PORT, "127.0.0.1");
  if (MISTAKE !== "exits") process.on("SIGTERM", () => server.close(() => process.exit(0)));
}
