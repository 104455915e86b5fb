// What programs for the first release do with loops whose tools are now inferred.
import {
  type AgentToolOptions,
  type Approval,
  agentTool,
  BareLoop,
  type Loop,
  type Run,
  tool,
  type Waiting,
} from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { z } from "zod";

const client = scriptedClient([]);
const pay = tool({ name: "pay", input: z.object({ amount: z.number() }), execute: () => "" });
const look = tool({ name: "look", input: z.object({ at: z.string() }), execute: () => "" });

let loop = new BareLoop({ client, tools: [pay] });
export const plain: [BareLoop, Loop, Run, readonly Waiting[]] = [loop, loop, await loop.run("Go"), loop.waiting];
loop = new BareLoop({ client, tools: [look] });
loop = BareLoop.fromMachine(loop.intoMachine(), { client });
loop = plain[0];
const other = new BareLoop({ client, tools: [look] });
export let run = await loop.run("Go");
run = await other.run("Go");
export const all = [loop, other].map((each) => each.run("Go"));

const tools = [pay];
tools.push(
  { ...pay, name: "pay_again" },
  tool({ name: "other", input: z.object({ amount: z.number() }), execute: () => "" }),
);

export const reasonIn = (approval: Approval) => (typeof approval === "object" ? approval.deny : "");

declare const helper: AgentToolOptions<{ userId: string }>;
export const helpers = [agentTool<{ userId: string }>(helper), agentTool(helper)];

declare const call: Waiting;
export const found = [other.waiting.includes(call), other.waiting.indexOf(call)];
