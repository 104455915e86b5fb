// The replay of an unchanged agent finds no difference and the recorded cost, whatever the session went through.
import { isDeepStrictEqual } from "node:util";
import {
  type AgentOptions,
  type Contributor,
  type Feed,
  type Hooks,
  type ModelClient,
  readSession,
  type SessionStore,
} from "steadyloop";
import { type ReplayOptions, replaySession } from "steadyloop/testing";
import { memberOf } from "./crew.js";
import { Host, SESSION_ID, type Setting } from "./host.js";
import { Life } from "./life.js";
import { drawManagers } from "./managers.js";
import { faultyModel } from "./model.js";
import { Random } from "./random.js";
import { answerJsonSchema, answerSchema, type CallInput } from "./schemas.js";
import { faultyStore } from "./store.js";
import { drawTeam } from "./team.js";
import { act, CREWS } from "./tools.js";
import { agentOf, pureGuardrails, withSubAgent } from "./twins/agent.js";
import type { RunAction } from "./twins/plan.js";
import type { Twin } from "./twins/twin.js";
import { World } from "./world.js";

const TYPED = { output: answerSchema, outputJsonSchema: answerJsonSchema };
const OTHER_WINDOW = { window: 1_500, prune: { spareTokens: 50, minFree: 0.02 } };

export async function replayProblem<Context>(
  name: string,
  store: SessionStore,
  sessionId: string,
  options: ReplayOptions<Context>,
): Promise<string | undefined> {
  const { differences, usage } = await replaySession(store, sessionId, options);
  if (differences.length > 0) return `The replay of ${name} finds ${JSON.stringify(differences, undefined, 2)}`;
  const recorded = (await readSession(store, sessionId))?.session.usage;
  if (!isDeepStrictEqual(usage, recorded))
    return `The replay of ${name} costs ${JSON.stringify(usage)}, and not ${JSON.stringify(recorded)}.`;
  // With its own conversation, a replay must still get to the end.
  const context = { ...(options.managers?.context as object), ...OTHER_WINDOW };
  const other = await replaySession(store, sessionId, { ...options, managers: { ...options.managers, context } });
  const failure = other.differences.find(({ now }) => now.startsWith("fails: "));
  return failure && `The replay of ${name} in another window ${failure.now}`;
}

export async function replayTwin(store: SessionStore, { plan, sessionId, loop }: Twin): Promise<string | undefined> {
  // The prompt tells the number of turns, so it must be asked at the recorded moments.
  const feeds = ((await store.read(sessionId))?.records ?? []).map((record): Feed => JSON.parse(record));
  const turnsBefore = (place: number): number => feeds.slice(0, place).filter(({ type }) => type === "reply").length;
  const moments = feeds.flatMap(({ type }, place) => (type === "prompt" ? turnsBefore(place) : []));
  let [asked, requests] = [0, 0];
  const turnsSoFar = (): number => moments[asked++] ?? -1;
  const config = ({ key = "" }: { key: string | undefined }) => {
    const { stopAfter = Infinity } = plan.actions[Number(key.slice("key ".length))] as RunAction;
    return { ...TYPED, stopWhen: ({ turn }: { turn: number }) => turn >= stopAfter };
  };
  const agent = agentOf({ plan, loop, isReplay: true, turnsSoFar, heard: () => requests++ });
  const problem = await replayProblem("the stopped twin", store, sessionId, { ...agent, config });
  return problem ?? (requests > 0 ? "The replay of the stopped twin asked a model." : undefined);
}

/** All the faults of the simulator, and one agent for all its processes. */
export async function replayFaultySession(seed: number): Promise<string | undefined> {
  const world = new World(seed + 3e9);
  const host = new Host(world, (life, setting) => steadyAgent(seed, life, setting));
  let problem: string | undefined = "The faulty session with one agent, or its replay, never ended.";
  const play = async (): Promise<void> => {
    await host.live();
    const life = new Life(world);
    const member = memberOf(life, { ticket: 0 }, act);
    const tools = host.setting.tools.map((tool) => (tool.name in CREWS ? withSubAgent(tool, member) : tool));
    const agent = steadyAgent(seed, life, { ...host.setting, tools });
    const before = world.facts.length;
    const options = { ...agent, config: { ...TYPED, context: life } };
    problem = await replayProblem("the faulty session", faultyStore(life), SESSION_ID, options);
    const deed = world.facts.slice(before).find(({ type }) => /request|execute|durable|asked/.test(type));
    problem ??= deed && `The replay of the faulty session made a fact of the type "${deed.type}".`;
  };
  play().catch((error) => {
    problem = `The faulty session with one agent threw: ${error.stack}`;
  });
  await world.scheduler.drain();
  return problem;
}

/** Its hooks take their time, and decide by what they are shown. */
function steadyAgent(seed: number, life: Life, { window, ...team }: Setting): AgentOptions<Life> {
  const random = new Random(seed);
  const managers = drawManagers(life, window, true, random);
  const dawdle = (): Promise<void> => {
    life.moment();
    return life.dawdle(200);
  };
  const slow: Hooks = { beforeInput: dawdle, beforeModel: dawdle, afterModel: dawdle, beforeTool: dawdle };
  const strong: ModelClient = faultyModel(life, "strong", window);
  const hooks = [
    random.chance(0.5) ? [slow, PICKY_HOOKS, { beforeCompact: dawdle }] : [],
    random.chance(0.35) ? pureGuardrails(seed, strong) : [],
  ].flat();
  const contributors: Contributor[] | undefined = managers.contributors && [
    ({ turn }) => dawdle().then(() => "hint ".repeat((turn * 37) % 200)),
  ];
  return { ...drawTeam(life, window, team, random.chance(0.3)).first, managers: { ...managers, hooks, contributors } };
}

const PICKY_HOOKS: Hooks = {
  beforeTool({ input }) {
    const { ticket } = input as CallInput;
    if (ticket % 17 === 0) return { block: "No." };
    return { ask: ticket % 11 === 0, input: ticket % 5 === 0 ? { ...(input as CallInput), version: 0 } : undefined };
  },
  beforeCompact: ({ tokens }) => ({ veto: tokens % 9 === 0 }),
};
