import type { Feed, LoopMachine, Message } from "steadyloop";
import { answer, CANCELLED, COMPLETED, calling, EXCEEDED, FAILED, input, settled, user } from "./feeds.js";

/** `id` is nearly always new. `pick` chooses among its arguments, and the same way for one draw. */
interface Draw {
  readonly machine: LoopMachine;
  readonly id: string;
  readonly callId: string;
  pick<T>(...choices: T[]): T;
}

const usage = { inputTokens: 30, outputTokens: 5, usd: 0.1 };

const makers: { readonly [Type in Feed["type"]]: (draw: Draw) => Feed } = {
  history: ({ id }) => ({ type: "history", messages: [user(id), answer(`${id}+`).message] }),
  input: ({ id, pick }) => input(id, pick(undefined, 2, 5)),
  append: ({ id, pick }) => ({ type: "append", messages: [pick(user(id), answer(id).message)] }),
  metadata: ({ id }) => ({ type: "metadata", metadata: { title: id } }),
  upgrade: () => ({ type: "upgrade", version: 2 }),
  resume: ({ pick }) => ({
    type: "resume",
    config: pick(undefined, { settings: { toolChoice: "required" as const } }),
  }),
  model: ({ pick }) => ({ type: "model", model: pick("m", "n"), window: 1000, disclosed: pick(undefined, 1000) }),
  switch: ({ pick }) => ({ type: "switch", from: "m", to: "n", reason: pick("host" as const, "fallback" as const) }),
  define: ({ id }) => ({ type: "define", key: id, value: "Be brief." }),
  recall: ({ pick }) => ({ type: "recall", text: pick("", "A fact.") }),
  extract: () => ({ type: "extract", facts: [{ text: "A fact.", replaces: [{ id: "old", text: "Not so." }] }] }),
  transients: ({ pick }) => ({
    type: "transients",
    messages: [pick<0 | [{ type: "text"; text: string }]>(0, [{ type: "text", text: "A hint." }])],
  }),
  request: ({ pick }) => ({ type: "request", head: pick(undefined, { tools: "k", settings: {} }) }),
  retry: ({ pick }) => ({
    type: "retry",
    attempt: 1,
    delayMs: 5,
    kind: "server",
    message: "Down.",
    empty: pick(undefined, "length" as const),
  }),
  gate: ({ callId }) => ({ type: "gate", gate: "tool", decision: "allow", callId, name: "read" }),
  findings: ({ pick }) => ({
    type: "findings",
    findings: [{ action: pick("warn" as const, "stop" as const), message: "Again." }],
  }),
  budget_warning: () => ({ type: "budget_warning", kind: "tokens", spent: 80, limit: 100 }),
  supply: ({ callId }) => ({ type: "supply", callId }),
  steer: ({ id }) => ({ type: "steer", message: user(id) }),
  withdraw: () => ({ type: "withdraw" }),
  offer: ({ pick }) => ({ type: "offer", tools: pick(["read", "write"], ["write"], ["read", "write", "list"], []) }),
  reply({ id, pick }) {
    const calls = pick(0, 1, 1, 2, 3);
    if (calls === 0) return { ...answer(id), usage };
    const names = Array.from({ length: calls }, (_, index) => [`${id}.${index}`, pick("read", "write", "write", "x")]);
    const unreadable = pick([], [], [], [{ callId: `${id}.0`, error: "Cut off." }]);
    return { ...calling(id, Object.fromEntries(names)), usage, unreadable, model: pick(undefined, "m") };
  },
  tool_started: ({ callId, pick }) => ({
    type: "tool_started",
    callId,
    readOnly: pick(true, false),
    input: pick(undefined, null, { text: "lone \ud800" }),
  }),
  tool_settled: ({ callId }) => settled(callId),
  pause: ({ callId, pick }) => ({
    type: "pause",
    holds: pick([callId], [callId], [callId, "unknown"]).map((id) => ({
      kind: pick("approval" as const, "result" as const),
      callId: id,
      input: {},
      readOnly: pick(true, false),
    })),
  }),
  approve: ({ callId }) => ({ type: "approve", callId }),
  agent_records: ({ callId, id }) => ({ type: "agent_records", callId, records: [{ id }] }),
  agent_pause: ({ callId }) => ({
    type: "agent_pause",
    callId,
    waiting: [{ kind: "approval", callId: "inner", name: "write", input: {} }],
  }),
  agent_answers: ({ callId, pick }) => ({
    type: "agent_answers",
    callId,
    answers: { approvals: pick({}, { inner: true }), results: {} },
  }),
  spend: ({ pick }) => ({ type: "spend", usage: pick(undefined, usage), durationMs: pick(undefined, 400.5) }),
  measure: ({ pick }) => ({ type: "measure", tokens: pick(10, 600, 850, 990, 1500) }),
  defer: () => ({ type: "defer", reserveTokens: 300 }),
  overflow: () => ({ type: "overflow", targetTokens: 200, message: "Too large." }),
  refit: () => ({ type: "refit" }),
  compact({ machine, id, pick }) {
    const tail = machine.conversation.slice(-pick(1, 2, 3, 4));
    const shortened = tail.map((message): Message => (message.role === "user" ? { ...message, parts: [] } : message));
    return { type: "compact", messages: pick(undefined, [user(id), ...tail.map((kept) => kept.id)], shortened) };
  },
  prune({ machine, pick }) {
    const results = machine.conversation.flatMap(({ id, parts }) =>
      parts.flatMap((part) => (part.type === "tool_result" ? [{ messageId: id, callId: part.callId }] : [])),
    );
    return {
      type: "prune",
      results: pick(results, results.slice(0, 1), [...results, { messageId: "x", callId: "y" }]),
    };
  },
  inject: ({ id }) => ({ type: "inject", message: user(id) }),
  finish: ({ pick }) => ({ type: "finish", answer: pick(undefined, null, { done: true }) }),
  rewind: ({ machine, pick }) => ({ type: "rewind", length: Math.max(0, machine.history.length - pick(0, 1, 2, 3)) }),
  cancel: () => ({ type: "cancel" }),
  fail: () => ({ type: "fail", code: "provider", message: "The server is down." }),
  finalize: ({ pick }) => ({ type: "finalize", outcome: pick(COMPLETED, CANCELLED, FAILED, EXCEEDED) }),
};

export const FEED_TYPES = Object.keys(makers) as Feed["type"][];

/** Feeds chosen evenly would end most runs at once, so half are taken from those that move a run along. */
function likelyTypes(machine: LoopMachine): Feed["type"][] {
  if (machine.state === "start") return ["history", "input"];
  if (!machine.hasOpenRun) return ["input", "input", "rewind"];
  if (machine.state === "terminal") return ["finalize", "inject", "extract"];
  if (machine.state === "awaiting_model") return ["reply", "reply", "reply", "measure", "compact", "prune", "overflow"];
  return machine.state === "paused"
    ? ["approve", "tool_settled", "agent_answers"]
    : ["tool_started", "tool_started", "tool_settled", "pause", "agent_records", "agent_pause"];
}

/** A feed that follows from the seed and the machine. The machine may well refuse it. */
export function randomFeed(machine: LoopMachine, seed: number, position: number): Feed {
  let state = seed;
  const pick = <T>(...choices: T[]): T => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return choices[Math.floor((state / 2 ** 32) * choices.length)] as T;
  };
  const type = pick(...pick(FEED_TYPES, likelyTypes(machine)));
  const callIds = machine.conversation.at(-1)?.parts.flatMap((part) => ("callId" in part ? [part.callId] : [])) ?? [];
  const id = `m${position - pick(0, 0, 0, 0, 0, 0, 0, 0, 2, 7)}`;
  return makers[type]({ machine, id, callId: pick(...callIds) ?? "none", pick });
}
