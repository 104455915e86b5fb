import fc from "fast-check";
import {
  BareLoop,
  type Compactor,
  defaultCompactor,
  LoopError,
  type MessageInput,
  type ModelRequest,
  type Part,
  summarizingCompactor,
} from "steadyloop";
import { scriptedClient, validateRequest } from "steadyloop/testing";
import { expect, test } from "vitest";
import { makeTool, sent, textIn } from "../support/harness.js";
import { VirtualClock } from "../support/virtual-clock.js";
import { toolTurn } from "./sizes.js";

// Every character counts here, so notes and markers take room too. Surrogate pairs show up a careless cut.
const counter = (content: string) => Math.ceil(content.length / 4);
const filler = (tokens: number) => "a🙂b".repeat(Math.max(1, Math.floor(tokens)));

function tokensOf({ system = "", messages }: ModelRequest): number {
  const ofPart = (part: Part): number => counter(textIn(part.type === "tool_result" ? part.content : [part]));
  return messages.flatMap((message) => message.parts).reduce((sum, part) => sum + ofPart(part), counter(system));
}

/** In hundredths of the window: mostly small, and sometimes more than all of it. */
const share = fc.oneof({ weight: 5, arbitrary: fc.nat(12) }, { weight: 1, arbitrary: fc.nat(150) });
const batch = fc.array(share, { minLength: 1, maxLength: 4 });
const pin = fc.constantFrom<boolean | string>(false, false, true, "a", "b");
const scenario = fc.record({
  window: fc.integer({ min: 1_000, max: 8_000 }),
  system: fc.nat(30),
  input: share,
  history: fc.array(fc.oneof(fc.record({ role: fc.constantFrom("user", "assistant"), share }), batch), {
    maxLength: 25,
    size: "max",
  }),
  turns: fc.array(
    fc.record({ batch, pin, transient: fc.option(share, { freq: 2 }), guidance: fc.option(fc.nat(10), { freq: 2 }) }),
    {
      maxLength: 6,
    },
  ),
  compactor: fc.constantFrom("default", "summary", "careless"),
  compactAt: fc.constantFrom(0.3, 0.8, 0.95),
  autoCompact: fc.boolean(),
  prune: fc.boolean(),
  pinShare: fc.constantFrom(0, 0.25, 0.4),
  rule: fc.option(share, { freq: 2 }),
});

test("over random histories, windows, pins and transients, compaction ends and leaves a valid history that fits", async () => {
  const seen = { compacted: 0, pruned: 0, exceeded: 0, pinsKept: 0, pinsLost: 0 };
  const property = fc.asyncProperty(scenario, async ({ window, system, input, history, turns, rule, ...context }) => {
    const sized = (hundredths: number) => filler((window * hundredths) / 100);
    const messages = history.flatMap((item, index): MessageInput[] => {
      if (!Array.isArray(item)) return [{ role: item.role, content: sized(item.share) }];
      // A block is one character, and stands for ten of the tokens that `toolTurn` is given.
      return toolTurn(
        `old${index}`,
        item.map((hundredths) => window * hundredths * 0.4),
      );
    });
    /** The latest text under each key. */
    const pinned = new Map<unknown, string>();
    if (rule !== null) {
      pinned.set("rule", `rule ${sized(rule)}`);
      messages.unshift({ role: "user", content: `rule ${sized(rule)}`, pin: true });
    }
    const read = ({ size, served, place }: Record<string, unknown>) => {
      const [text, key] = [`${served}.${place} ${sized(Number(size))}`, pinOf({ served })];
      if (key) pinned.set(key === true ? text : key, text);
      return text;
    };
    const pinOf = ({ served }: Record<string, unknown>) => turns[Number(served) - 1]?.pin;
    const compactors: Record<typeof context.compactor, Compactor> = {
      default: defaultCompactor,
      summary: summarizingCompactor({ client: scriptedClient(() => sized(30)) }),
      careless: (request) => request.messages.slice(request.messages.length >> 1),
    };
    let served = 0;
    let passes = 0;
    const client = scriptedClient(() => {
      passes = 0;
      const turn = turns[served++];
      if (turn?.guidance) loop.steering.push(sized(turn.guidance));
      return turn
        ? { calls: turn.batch.map((size, place) => ({ name: "read", input: { size, served, place } })) }
        : "done";
    });
    const loop: BareLoop = new BareLoop({
      client,
      clock: new VirtualClock(),
      contextWindow: window,
      system: sized(system),
      messages,
      tools: [makeTool("read", read, { pin: pinOf, maxOutputChars: Infinity })],
      managers: {
        context: { ...context, counter, compactor: compactors[context.compactor] },
        contributors: [({ turn }) => (turns[turn - 1]?.transient ? sized(turns[turn - 1]?.transient ?? 0) : undefined)],
        // One pass for the conversation and one for the transients. More would be a loop that may never end.
        hooks: { beforeCompact: () => void (++passes > 2 && loop.cancel()) },
      },
    });
    const before = seen.compacted;
    let hasWarned = false;
    loop.on("compacted", () => seen.compacted++);
    loop.on("warning", ({ code }) => {
      hasWarned ||= code === "pins_exceeded";
    });
    loop.on("pruned", () => seen.pruned++);
    const task = `task ${sized(input)}`;
    const ending = await loop.run(task).then(
      (run) => run.status,
      (error) => (error instanceof LoopError ? error.code : error),
    );

    const careful = context.compactor !== "careless";
    expect(careful && system + input <= 40 ? ["completed"] : ["completed", "context_exceeded"]).toContain(ending);
    for (const request of client.requests) {
      expect(tokensOf(request)).toBeLessThanOrEqual(window);
      if (careful) expect(sent(request).some((message) => textIn(message.parts) === task)).toBe(true);
    }
    if (loop.conversation.length > 0) validateRequest({ messages: loop.conversation });
    if (hasWarned) seen.pinsLost++;
    else if (ending === "completed" && pinned.size > 0) {
      const conversation = JSON.stringify(loop.conversation);
      expect([...pinned.values()].filter((text) => !conversation.includes(`"${text}"`))).toEqual([]);
      if (seen.compacted > before) seen.pinsKept++;
    }
    if (ending === "context_exceeded") seen.exceeded++;
    [served, passes] = [turns.length, 0];
    if (careful) expect((await loop.run("next")).text).toBe("done");
    await loop.close();
  });
  const tight = {
    ...{ window: 1_000, system: 18, input: 11, rule: null, history: [{ role: "user" as const, share: 1 }] },
    ...{
      compactor: "summary" as const,
      compactAt: 0.95 as const,
      autoCompact: false,
      prune: false,
      pinShare: 0.25 as const,
    },
    turns: [
      { batch: [0], pin: "b", transient: null, guidance: 3 },
      { batch: [1, 11, 8], pin: true, transient: null, guidance: 8 },
      { batch: [3], pin: false, transient: 4, guidance: 5 },
    ],
  };
  await fc.assert(property, { seed: 8_192, numRuns: 200, examples: [[tight]] });
  for (const times of Object.values(seen)) expect(times).toBeGreaterThan(5);
});
