import fc from "fast-check";
import {
  BareLoop,
  LoopError,
  type Message,
  type ModelRequest,
  memoryStore,
  ProviderError,
  summarizingCompactor,
} from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { expect, test } from "vitest";
import { makeTool, sent, textIn } from "../support/harness.js";
import { VirtualClock } from "../support/virtual-clock.js";

const RULE = "Rename the billing tables, and never touch the audit table.";
const USER_SHARE = 0.2;
const counter = (content: string) => Math.ceil(content.length / 4);
const tokensOf = (content: string) => counter(content) + 5;

/** Sizes are in hundredths of the window. */
const step = fc.record({
  says: fc.oneof(
    { weight: 3, arbitrary: fc.constantFrom("yes", "continue") },
    { weight: 5, arbitrary: fc.nat(3) },
    { weight: 1, arbitrary: fc.nat(50) },
  ),
  results: fc.array(fc.integer({ min: 2, max: 30 }), { maxLength: 8 }),
  reply: fc.nat(8),
  ending: fc.constantFrom("answer", "question", "max_turns", "failure and retry"),
  steers: fc.nat(5).map((roll) => roll === 0),
  isRefused: fc.nat(3).map((roll) => roll === 0),
  thenCompacts: fc.nat(4).map((roll) => roll === 0),
  thenReopens: fc.boolean(),
});
const scenario = fc.record({
  window: fc.integer({ min: 3_000, max: 9_000 }),
  system: fc.nat(15),
  steps: fc.array(step, { minLength: 2, maxLength: 14, size: "max" }),
  summarises: fc.boolean(),
  prune: fc.boolean(),
});
type Scenario = typeof scenario extends fc.Arbitrary<infer Value> ? Value : never;

interface Sent {
  readonly request: ModelRequest;
  /** All that the user has said so far, and the most that it can take of the share. */
  readonly words: readonly string[];
  readonly wordTokens: number;
  /** The share, or the least that a salvage has left of it. */
  readonly shareTokens: number;
  /** Why the conversation was rewritten since the request before. */
  readonly rewrites: readonly string[];
}

async function play({ window, system, steps, summarises, prune }: Scenario, mayReopen: boolean): Promise<Sent[]> {
  const sized = (hundredths: number) => "a🙂b".repeat(Math.floor((window * hundredths) / 100));
  const all: Sent[] = [];
  const [words, rewrites] = [[] as string[], [] as string[]];
  let [wordTokens, shareTokens, serial] = [0, Math.floor(window * USER_SHARE), 0];
  let respond: (request: ModelRequest) => string | object;
  const say = (content: string): string => {
    words.push(content);
    wordTokens += tokensOf(content);
    return content;
  };
  const client = scriptedClient((request) => {
    all.push({ request, words: [...words], wordTokens, shareTokens, rewrites: rewrites.splice(0) });
    return respond(request);
  });
  const [store, clock] = [memoryStore(), new VirtualClock()];
  const open = async (): Promise<BareLoop> => {
    const compactor = summarises ? summarizingCompactor({ client: scriptedClient(() => sized(20)) }) : undefined;
    const opened = await BareLoop.open({
      ...{ client, store, clock, sessionId: "chat", contextWindow: window, system: sized(system) },
      tools: [makeTool("read", ({ size }) => sized(Number(size)), { readOnly: true })],
      managers: { context: { counter, compactor, prune: prune && { spareTokens: 300 } } },
    });
    opened.on("compacted", ({ reason }) => rewrites.push(reason));
    opened.on("pruned", () => rewrites.push("prune"));
    opened.on("warning", ({ code }) => rewrites.push(`warning ${code}`));
    return opened;
  };

  let loop = await open();
  for (const [index, { says, results, reply, ending, ...has }] of steps.entries()) {
    let [turn, mayRefuse, mayFail] = [0, has.isRefused, ending === "failure and retry"];
    respond = (request) => {
      const size = tokensIn(request.messages) + counter(request.system ?? "");
      if (mayRefuse && size > window * 0.6) {
        mayRefuse = false;
        shareTokens = Math.min(shareTokens, Math.floor(size / 20));
        return new ProviderError("overflow", "The prompt is too long.");
      }
      if (mayFail && turn >= results.length / 2) {
        mayFail = false;
        return new ProviderError("auth", "The key has expired.");
      }
      if (turn < results.length) {
        if (turn === 0 && has.steers && results.length > 1) loop.steering.push(say(`Mind point ${index} as well.`));
        return { calls: [{ callId: `call${++serial}`, name: "read", input: { size: results[turn++], serial } }] };
      }
      const content = `${sized(reply)} ${ending === "question" ? "Shall I go on?" : "That is all."}`;
      // The next message may need this one, which then counts toward the share.
      wordTokens += Math.min(tokensOf(content), (window * USER_SHARE) / 4 + 5);
      return content;
    };
    const input = index === 0 ? RULE : typeof says === "string" ? says : `This is request ${index}. ${sized(says)}`;
    // Half the room beside a large input may be less than the share.
    shareTokens = Math.min(shareTokens, (window * (0.8 - system / 100) - tokensOf(input) - 600) / 2);
    const maxTurns = ending === "max_turns" ? Math.max(1, results.length) : undefined;
    const ended = await endingOf(loop.run(say(input), { maxTurns }));
    if (ending === "failure and retry")
      expect([ended, await endingOf(loop.retry())]).toEqual(["provider", "completed"]);
    else expect(ended).toBe(maxTurns && results.length > 0 ? "max_turns" : "completed");
    if (has.thenCompacts) await loop.compact();
    if (!has.thenReopens || !mayReopen) continue;
    await loop.close();
    loop = await open();
  }
  await loop.close();
  return all;
}

function endingOf(run: Promise<{ status: string }>): Promise<unknown> {
  return run.then(
    ({ status }) => status,
    (error) => (error instanceof LoopError ? error.code : error),
  );
}

function tokensIn(messages: readonly Message[]): number {
  const parts = messages.flatMap((message) => message.parts);
  return parts.reduce((sum, part) => sum + counter(textIn(part.type === "tool_result" ? part.content : [part])), 0);
}

/** Without the messages' ids, which are random. */
function linesOf(messages: readonly Message[]): string[] {
  return messages.map(({ role, parts }) => `${role}: ${JSON.stringify(parts)}`);
}

test("over random chats, the user's words outlast tool traffic, and requests extend each other", async () => {
  const seen = { threshold: 0, overflow: 0, manual: 0, prune: 0, wordsFit: 0, wordsDropped: 0, reminded: 0 };
  const property = fc.asyncProperty(scenario, async (chat) => {
    const all = await play(chat, true);
    let before: string[] = [];
    for (const { request, words, wordTokens, shareTokens, rewrites } of all) {
      const said = sent(request).flatMap(({ role, parts }) => (role === "user" ? textIn(parts) : []));
      const kept = said.filter((content) => words.includes(content));
      expect(said[0]).toBe(RULE);
      expect(kept.at(-1)).toBe(words.at(-1));
      if (wordTokens <= shareTokens) expect(kept).toEqual(words);
      expect(tokensIn(request.messages) + counter(request.system ?? "")).toBeLessThanOrEqual(chat.window);
      expect(rewrites.filter((reason) => reason.startsWith("warning"))).toEqual([]);

      const lines = linesOf(sent(request));
      if (rewrites.length === 0) expect(lines.slice(0, before.length)).toEqual(before);
      before = lines;

      const reminder = request.messages
        .map(({ parts }) => textIn(parts))
        .find((line) => line.includes("Your task was"));
      if (reminder && wordTokens <= shareTokens) expect(reminder).not.toMatch(/Your task was: "(yes|continue)/);

      for (const reason of rewrites) if (reason in seen) seen[reason as keyof typeof seen]++;
      if (rewrites.length > 0 && words.length > 2 && wordTokens <= shareTokens) seen.wordsFit++;
      if (kept.length < words.length) seen.wordsDropped++;
      if (reminder?.includes("latest message")) seen.reminded++;
    }
    const requestsOf = (played: Sent[]) => played.map(({ request }) => linesOf(request.messages).join("\n"));
    expect(requestsOf(all), "with and without reopens").toEqual(requestsOf(await play(chat, false)));
  });
  await fc.assert(property, { seed: 8_000, numRuns: 30 });
  for (const [what, times] of Object.entries(seen)) expect(times, what).toBeGreaterThan(10);
});
