import { type AnyTool, type ToolContext, tool } from "steadyloop";
import { runCrew } from "./crew.js";
import { ON_PURPOSE } from "./facts.js";
import type { Counted } from "./faults.js";
import { type Life, never } from "./life.js";
import { type CallInput, callJsonSchema, callSchema } from "./schemas.js";

type Declarations = Omit<AnyTool<Life>, "name">;

const TIMEOUT_MS = 10_000;
const ifRisky = (input: CallInput): boolean => input.risky === true;

const LOCAL: Record<string, Declarations> = {
  read: { readOnly: true, retention: "requery" },
  lookup: { readOnly: true, cacheable: true },
  peek: { readOnly: true, needsApproval: ifRisky },
  write: { paths: () => ["notes.txt"] },
  send: { parallel: true, retention: "durable" },
  put: { idempotent: true },
  sync: { idempotent: true, parallel: true, needsApproval: ifRisky },
  pay: { needsApproval: true },
};

const AT_THE_HOST: Record<string, Declarations> = { ask: {}, sign: { needsApproval: true } };

const BACKGROUND: Record<string, Declarations> = {
  scan: { background: true, readOnly: true },
  upload: { background: true, idempotent: true },
  deploy: { background: true },
  refund: { background: true, needsApproval: true },
};

export const CREWS: Record<string, Declarations> = {
  crew: { idempotent: true, parallel: true },
  scouts: { idempotent: true, background: true },
};

const COUNTED_AS: Record<string, Counted> = {
  scan: "background: read-only",
  upload: "background: idempotent",
  deploy: "background: with effects",
  refund: "background: approved",
  scouts: "background: sub-agent",
};

/** A sub-agent's only tool. */
export const act = local(["act", { needsApproval: ifRisky }]);

/** They find their process in the run's `context`, so one set serves every seed. */
export const TOOLS: readonly AnyTool<Life>[] = [
  ...Object.entries(LOCAL).map(local),
  ...Object.entries(AT_THE_HOST).map(([name, declared]) => define(name, declared)),
];

/** For the seeds that have background calls and sub-agents. */
export const DELEGATING_TOOLS: readonly AnyTool<Life>[] = [
  ...TOOLS.filter(({ name }) => ["read", "put", "send", "pay", "ask"].includes(name)),
  ...Object.entries({ ...BACKGROUND, ...CREWS }).map(local),
  define("review", { background: true }),
];

function local([name, declared]: [string, Declarations]): AnyTool<Life> {
  return define(name, { ...declared, execute: (input, context) => execute(name, declared, input, context) });
}

function define(name: string, declared: Declarations): AnyTool<Life> {
  return tool({ ...declared, name, input: callSchema, jsonSchema: callJsonSchema, timeoutMs: TIMEOUT_MS } as never);
}

async function execute(name: string, declared: Declarations, input: CallInput, call: ToolContext<Life>) {
  const { context: life, callId, idempotencyKey: key, signal } = call;
  if (!life.alive) return never();
  const effect = declared.readOnly ? "none" : declared.idempotent ? "idempotent" : "once";
  const needsApproval = declared.needsApproval === ifRisky ? ifRisky(input) : declared.needsApproval === true;
  const isRepeat = effect === "idempotent" && life.world.facts.some((fact) => "key" in fact && fact.key === key);
  if (isRepeat) life.count("idempotent call is repeated");
  if (isRepeat && declared.background) life.count("background: is repeated");
  if (COUNTED_AS[name]) life.count(COUNTED_AS[name]);
  life.record({ type: "execute", callId, name, input, ticket: input.ticket, key, effect, needsApproval });
  if (declared.background) watch(call);
  life.moment();
  if (name in CREWS) await runCrew(input, call, act);
  if (life.fault("tool hangs", 0.015)) return never();
  const heeded = life.fault("tool ignores its signal", 0.15) ? undefined : signal;
  if (life.fault("tool outlasts its deadline", 0.025)) await life.sleep(TIMEOUT_MS + life.random.int(0, 500), heeded);
  await life.dawdle(declared.background ? 9_000 : 3_000, heeded);
  if (life.random.chance(0.2)) call.progress({ done: 0.5 });
  if (life.fault("tool throws", 0.04)) throw new Error(ON_PURPOSE);
  if (life.fault("tool stays down", 0.08)) life.doomed.add(callId);
  if (life.doomed.has(callId) || life.fault("tool fails in passing", 0.08))
    throw Object.assign(new Error(ON_PURPOSE), { retryable: true });
  const receipt = `<receipt ${life.world.serial()}>`;
  const words = life.fault("tool output is huge", 0.03) ? 4_000 : life.random.pick([0, 0, 40, 150, 300]);
  if (!signal.aborted) life.record({ type: "returned", callId, receipt });
  life.moment();
  return receipt + " data".repeat(words) + (life.fault("lone surrogate", 0.02) ? "\udc00" : "");
}

function watch({ context: life, callId, signal }: ToolContext<Life>): void {
  signal.addEventListener("abort", () => {
    if (String(signal.reason).includes(`${TIMEOUT_MS} ms`)) return;
    life.count("background: is stopped");
    life.record({ type: "aborted", callId });
  });
}
