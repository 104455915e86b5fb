// A batch of loops on one client, against a loopback server with a rate limit: npm run build && node bench/rate-limit.mjs
import { once } from "node:events";
import { createServer } from "node:http";
import { loadavg } from "node:os";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";

const LOOPS = 200;
const PER_SECOND = 20;
/** The first second's requests can all go at once. */
const LEAST_MS = ((LOOPS - PER_SECOND) / PER_SECOND) * 1_000;

/** Each says whether it takes a request, at a time since the first. @type {Record<string, () => (now: number) => boolean>} */
const RULES = {
  "fixed window": () => {
    let [second, count] = [0, 0];
    return (now) => {
      if (Math.floor(now / 1_000) > second) [second, count] = [Math.floor(now / 1_000), 0];
      return ++count <= PER_SECOND;
    };
  },
  "sliding window": () => {
    /** @type {number[]} */
    const taken = [];
    return (now) => now - (taken.at(-PER_SECOND) ?? -Infinity) >= 1_000 && taken.push(now) > 0;
  },
  "token bucket": () => {
    let [tokens, at] = [PER_SECOND, 0];
    return (now) => {
      [tokens, at] = [Math.min(PER_SECOND, tokens + ((now - at) * PER_SECOND) / 1_000), now];
      return tokens >= 1 && tokens-- > 0;
    };
  },
};

/** In a thread of its own, so that the loops' work does not move its clock. @param {string} rule */
function serve(rule) {
  const takes = RULES[rule]();
  const chunk = { choices: [{ index: 0, delta: { content: "done" }, finish_reason: "stop" }] };
  /** @type {number | undefined} */
  let start;
  const server = createServer((request, response) => {
    request.resume();
    if (request.method !== "POST" || !request.url?.endsWith("/chat/completions")) return response.writeHead(404).end();
    start ??= performance.now();
    if (!takes(performance.now() - start))
      return response.writeHead(429, { "retry-after": "1" }).end('{"error":{"message":"Too many requests."}}');
    response.writeHead(200, { "content-type": "text/event-stream" });
    return response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });
  server.listen(0, "127.0.0.1", () => parentPort?.postMessage(server.address()));
}

/** @param {string} rule @param {boolean} isLimited */
async function measure(rule, isLimited) {
  const { BareLoop, ProviderError, rateLimit } = await import("../dist/index.js");
  const { openai } = await import("../dist/providers/openai/index.js");
  const server = new Worker(new URL(import.meta.url), { workerData: rule });
  const [{ port }] = await once(server, "message");
  const plain = openai({ model: "bench", baseURL: `http://127.0.0.1:${port}/v1`, apiKey: "none" });
  let refusals = 0;
  /** @type {import("../dist/index.js").ModelClient} */
  const counting = {
    ...plain,
    generate: (request, options) =>
      plain.generate(request, options).catch((error) => {
        if (error instanceof ProviderError && error.kind === "rate_limit") refusals++;
        throw error;
      }),
  };
  const client = isLimited ? rateLimit(counting, { requestsPerMinute: PER_SECOND * 60 }) : counting;
  const start = performance.now();
  const runs = await Promise.allSettled(Array.from({ length: LOOPS }, () => new BareLoop({ client }).run("Go.")));
  const tookMs = performance.now() - start;
  await server.terminate();
  const failed = runs.filter(({ status }) => status === "rejected").length;
  const [seconds, overLeast] = [tookMs / 1_000, tookMs / LEAST_MS].map((figure) => Number(figure.toFixed(2)));
  return { rule, rateLimit: isLimited, refusals, failed, seconds, overLeast };
}

if (isMainThread) {
  const rows = [];
  for (const isLimited of [true, false])
    for (const rule of Object.keys(RULES)) rows.push(await measure(rule, isLimited));
  console.table(rows);
  console.log(`Node ${process.version}, load ${loadavg()[0].toFixed(1)}`);
} else serve(workerData);
