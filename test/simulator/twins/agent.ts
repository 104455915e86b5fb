import {
  type AnyTool,
  type Approval,
  type BareLoop,
  type Clock,
  ConstrainedProfile,
  type LoopOptions,
  memoize,
  runSubAgent,
  summarizingCompactor,
  type ToolContext,
  textOf,
  tool,
  type Waiting,
} from "steadyloop";
import { ON_PURPOSE } from "../facts.js";
import { type CallInput, callJsonSchema, callSchema } from "../schemas.js";
import { hashOf, pureModel } from "./model.js";
import type { Plan } from "./plan.js";

/** What an agent needs of the twin that it belongs to. */
export interface Surroundings {
  readonly plan: Plan;
  readonly loop: BareLoop;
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
  return (input as CallInput).ticket % 3 === 0 ? { deny: "Not that one." } : true;
}

/** Made anew for each loop, as a new process would. */
export function agentOf(twin: Surroundings, lane = "main"): LoopOptions {
  const { plan } = twin;
  const { has } = plan;
  const model = (name: string, own = lane) => pureModel(plan, name, (text) => twin.heard(own, text));
  const summariser = has.summariser && summarizingCompactor({ client: model("summariser", `${lane} summary`) });
  return {
    client: model("first"),
    system: "Be brief.",
    tools: toolsOf(twin, lane),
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
      hooks: has.hook ? { beforeTool: ({ input }) => decide(input as CallInput) } : undefined,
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
    const run = await runSubAgent(call, agentOf(twin, `${lane}/${call.callId}`), `Task ${ticket}`, { maxTurns: 3 });
    return run.text;
  };
  const steer = ({ ticket }: CallInput, { callId }: ToolContext): string => {
    const id = `guidance_${callId}`;
    const parts = [{ type: "text", text: `Mind ticket ${ticket}.` }] as const;
    if (!twin.loop.machine.hasId(id)) twin.loop.steering.push({ id, role: "user", parts });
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
    // Which of two sub-agents meets the end of a shared budget is a race, stopped or not.
    ...(plan.has.subAgents && depth < 2 && { helper: { parallel: !plan.has.budget, execute: delegate } }),
  };
  return Object.entries(declared).map(([name, own]) =>
    tool({ name, description: name, input: callSchema, jsonSchema: callJsonSchema, idempotent: true, ...own } as never),
  );
}
