import {
  type AgentOptions,
  type AnyTool,
  type Approval,
  agentTool,
  type BareLoop,
  type BeforeTool,
  type Clock,
  ConstrainedProfile,
  type Hooks,
  handoff,
  type LoopOptions,
  type ModelClient,
  memoize,
  runSubAgent,
  summarizingCompactor,
  type ToolContext,
  textOf,
  tool,
  type Waiting,
} from "steadyloop";
import { ON_PURPOSE } from "../facts.js";
import { Random } from "../random.js";
import { type CallInput, callJsonSchema, callSchema } from "../schemas.js";
import { hashOf, pureModel } from "./model.js";
import type { Plan } from "./plan.js";

/** What an agent needs of the twin that it belongs to. */
export interface Surroundings {
  readonly plan: Plan;
  readonly loop: BareLoop;
  readonly isReplay?: boolean;
  /** Over all runs. */
  turnsSoFar(): number;
  /** A lane is one loop or summariser. Lanes run side by side, so only the order within one counts. */
  heard(lane: string, request: string): void;
}

const LONGEST_WAIT_MS = 1_000;

/** Time stands still. A wait is over once all else has run, and a deadline never comes. */
export const stillClock: Clock = {
  now: () => 0,
  schedule(callback, delayMs) {
    const timer = delayMs < LONGEST_WAIT_MS ? setImmediate(callback) : undefined;
    return () => clearImmediate(timer);
  },
};

export function approvalOf({ input }: Waiting): Approval {
  const { ticket } = input as CallInput;
  return ticket % 3 === 0 ? { deny: "Not that one." } : ticket % 3 === 1 ? { input: { ticket: ticket + 7 } } : true;
}

/** Made anew for each loop, as a new process would. */
export function agentOf(twin: Surroundings, lane = "main"): LoopOptions {
  const { plan } = twin;
  const { has } = plan;
  const model = (name: string, own = lane) => pureModel(plan, name, (text) => twin.heard(own, text));
  const summariser = has.summariser && summarizingCompactor({ client: model("summariser", `${lane} summary`) });
  const roleOf = (name: string, next: string): AgentOptions => ({
    // Another answer at each turn, so that asking at any other moment would show.
    system: has.prompt
      ? () => `Be brief, ${name}. It is ${lane === "main" && twin.turnsSoFar()}.`
      : `Be brief, ${name}.`,
    tools: [
      ...toolsOf(twin, lane).slice(name === "billing" ? 1 : 0),
      ...(has.handoffs ? [handoff({ name: next, description: next, options: () => others[next]?.() ?? {} })] : []),
    ],
  });
  const others: Record<string, () => AgentOptions> = {
    billing: () => ({ ...roleOf("billing", "front"), client: model("second"), settings: { seed: 2 } }),
    front: () => roleOf("front", "billing"),
  };
  return {
    ...roleOf("first", "billing"),
    client: model("first"),
    contextWindow: plan.declaredWindow,
    profile: ConstrainedProfile,
    clock: stillClock,
    ids: (kind) => kind,
    managers: {
      // Without a store, the output cap would save to real files.
      pipeline: plan.home === "no store" ? [memoize()] : undefined,
      retry: { maxRetries: 1, baseDelayMs: 10 },
      fallback: has.fallback ? [model("fallback")] : undefined,
      budget: has.budget ? { tokens: 6_000 } : undefined,
      context: {
        counter: (text) => Math.ceil(text.length / 4),
        compactor: summariser || undefined,
        prune: has.prune && { spareTokens: 100, minFree: 0.03 },
      },
      contributors: has.contributor ? [({ turn }) => "hint ".repeat((turn * 37) % 111)] : undefined,
      memory: has.memory
        ? {
            store: async (text) => ({ id: "1", text }),
            recall: async (text) => [{ id: "1", text: `Note ${hashOf(text)}` }],
          }
        : undefined,
      toolSelector: has.selector ? ({ tools, turn, calls }) => tools.slice((turn + calls.length) % 3) : undefined,
      hooks: [
        has.hook ? { beforeTool: ({ input }: BeforeTool) => decide(input as CallInput) } : [],
        has.guardrails ? pureGuardrails(plan.seed, model("strong")) : [],
      ].flat(),
    },
  };
}

/** A replay knows a tool's sub-agent only from `agentTool`. */
export function withSubAgent<Context>(
  own: AnyTool<Context>,
  options: LoopOptions<Context>,
  config?: { maxTurns: number },
): AnyTool<Context> {
  return {
    ...agentTool({ name: own.name, description: "", options, config }),
    description: undefined,
    ...own,
  } as never;
}

export function turnsOf(loop: BareLoop): number {
  return loop.session.runs.reduce((sum, run) => sum + run.turns.length, 0);
}

const extra = tool({
  name: "extra",
  input: callSchema,
  jsonSchema: callJsonSchema,
  idempotent: true,
  needsApproval: true,
  execute: () => "From the hook's tool.",
});

/** Like the model's replies, their decisions follow from what they are shown. */
export function pureGuardrails(seed: number, strong: ModelClient): Hooks {
  const roll = (what: unknown, sides: number): number =>
    // A hook sees a reply before it is mended for the journal, and must decide the same for both.
    new Random(hashOf(JSON.stringify(what).replaceAll("\\ud83d", "\ufffd")) ^ seed).int(0, sides - 1);
  const reply = '{"total":0}';
  return {
    beforeInput({ messages }) {
      const texts = messages.map(({ parts }) => textOf(parts));
      const masked = texts.map((text) => ({ role: "user", content: text.replace(/\d/, "#") }) as const);
      return [{ block: "No." }, { reply }, { messages: masked }, { messages: masked }][roll(texts, 10)];
    },
    beforeModel({ request: { system, tools, messages }, turn }) {
      const way = roll([messages, turn], 30);
      if (way < 6) return { tools: [...tools.filter((_, place) => place > 4), extra] };
      if (way < 10) return { client: strong, system: `${system} Think.`, settings: { temperature: 1 } };
      return way === 10 ? { block: "No." } : undefined;
    },
    afterModel({ message: { parts }, turn }) {
      const way = roll([parts, turn], 30);
      return way < 5 ? { retry: "Try again." } : [{ reply }, { block: "No." }][way - 5];
    },
  };
}

function decide({ ticket }: CallInput) {
  return {
    ask: ticket === 2,
    input: ticket === 4 ? { ticket: 40 } : undefined,
    block: ticket === 5 ? "No." : undefined,
  };
}

/** Each may be repeated, since a crash in any other call is rightly told to the model. */
function toolsOf(twin: Surroundings, lane: string): AnyTool[] {
  const { plan } = twin;
  const depth = lane.split("/").length - 1;
  const sizes = [0, 10, 150, 0, 300, plan.home === "no store" ? 400 : 4_000];
  const give = ({ ticket }: CallInput): string =>
    `<${ticket}>${" data".repeat(sizes[ticket % sizes.length] as number)}`;
  const delegate = async ({ ticket }: CallInput, call: ToolContext): Promise<string> => {
    const one = async (task: string): Promise<string> =>
      (await runSubAgent(call, agentOf(twin, `${lane}/${call.callId} ${task}`), `${task} ${ticket}`, { maxTurns: 3 }))
        .text;
    const first = await one("Task");
    return ticket % 3 === 0 ? `${first} ${await one("Check")}` : first;
  };
  const steer = async ({ ticket }: CallInput, { callId }: ToolContext): Promise<string> => {
    const id = `guidance_${callId}`;
    const parts = [{ type: "text", text: `Mind ticket ${ticket}.` }] as const;
    if (!twin.loop.machine.hasId(id)) twin.loop.steering.push({ id, role: "user", parts });
    // Guidance is stored only once the hooks have passed it.
    if (plan.has.guardrails) await new Promise(setImmediate);
    return textOf(parts);
  };
  const declared = {
    read: { readOnly: true, retention: "requery", execute: give },
    lookup: { readOnly: true, cacheable: true, execute: give },
    put: { execute: give },
    pay: { needsApproval: true, execute: give },
    ask: {},
    broken: { readOnly: true, execute: () => Promise.reject(new Error(ON_PURPOSE)) },
    ...(depth === 0 && { steer: { execute: steer } }),
    ...(plan.has.background &&
      depth === 0 && {
        build: { background: true, execute: give },
        ship: { background: true, needsApproval: true, execute: give },
        review: { background: true },
      }),
    // Which of two sub-agents meets the end of a shared budget is a race, stopped or not.
    ...(plan.has.subAgents && depth < 2 && { helper: { parallel: !plan.has.budget, execute: delegate } }),
  };
  const common = { input: callSchema, jsonSchema: callJsonSchema, idempotent: true };
  return Object.entries(declared).map(([name, own]) => {
    const made: AnyTool = tool({ name, description: name, ...common, ...own } as never);
    return name === "helper" && twin.isReplay
      ? withSubAgent(made, agentOf(twin, `${lane}/helper`), { maxTurns: 3 })
      : made;
  });
}
