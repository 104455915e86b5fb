import {
  type AnyTool,
  agentTool,
  type LoopOptions,
  type Middleware,
  type ModelClient,
  memoryStore,
  ProviderError,
  rateLimit,
  readSession,
  runSubAgent,
  type ToolContext,
  textOf,
  tool,
} from "steadyloop";
import { crashTest, type ScriptedReplier, scriptedClient } from "steadyloop/testing";
import { describe, expect, expectTypeOf, onTestFinished, test, vi } from "vitest";
import { z } from "zod";

import { bank, calling, delegating, PLACES, pointsOf } from "./agents.js";

describe.each(Object.entries(PLACES))("a charge in %s", (_, place) => {
  const sweep = (declared?: Partial<AnyTool>) =>
    crashTest(() => {
      const { charge, check } = bank(declared);
      return { options: place(charge), input: "Pay.", check };
    });

  test("is found to be made twice by a model that retries", async () => {
    const report = await sweep();
    expect(pointsOf(report)).toContain("just after charge had run, with its result not yet stored");
    for (const { call, problem, cure } of report.failures) {
      expect(call).toMatch(/^charge\(\)( in the sub-agent clerk)?$/);
      expect(problem).toMatch(/^The check failed: charges: expected 2 to be 1/);
      expect(cure).toMatch(/effects of charge are unknown, and it made a new call.*idempotent: true/);
    }
  });

  test("passes once it is idempotent", async () => {
    expect((await sweep({ idempotent: true })).failures).toEqual([]);
  });
});

test("each position of the journal is tried, and the input is in the session once", async () => {
  const lengths = new Set<number>();
  let whole = 0;
  const { points, failures } = await crashTest(() => {
    const store = memoryStore();
    let lives = 0;
    const options = async () => {
      if (lives++ > 0) lengths.add((await store.read("s"))?.records.length ?? 0);
      return { ...PLACES["a sub-agent"](bank({ idempotent: true }).charge), store, sessionId: "s" };
    };
    const check = async () => {
      whole ||= (await store.read("s"))?.records.length ?? 0;
      const said = (await readSession(store, "s"))?.conversation.filter(({ role }) => role === "user");
      expect(said?.map(({ parts }) => textOf(parts))).toEqual(["Pay."]);
    };
    return { options, input: "Pay.", check };
  });
  expect(failures).toEqual([]);
  expect([...lengths]).toEqual(Array.from({ length: whole + 1 }, (_, length) => length));
  expect(points).toBeGreaterThan(whole);
});

test("a budget of time, whose records come and go, takes no point away", async () => {
  const sweep = (managers: LoopOptions["managers"]) =>
    crashTest(() => {
      const { charge, check } = bank({ idempotent: true });
      let now = 0;
      const clock = { now: () => now++, schedule: () => () => {} };
      return { options: { ...PLACES["the loop"](charge), managers, clock }, input: "Pay.", check };
    });
  const [plain, timed] = [await sweep({}), await sweep({ budget: { durationMs: 60_000 } })];
  expect(timed).toEqual(plain);
});

test("nothing of the dead loop goes on, in parallel calls, sub-agents or the background", async () => {
  const late: string[] = [];
  const dawdle = async () => {
    for (let tick = 0; tick < 20; tick++) await undefined;
  };
  const { failures, points } = await crashTest(() => {
    // Only the crash aborts a signal here, and the bystander is at work for most of the run.
    let [lives, isDead] = [0, false];
    const options = (): LoopOptions => {
      const isFirst = lives++ === 0;
      const note = (what: string): undefined => void (isFirst && (isDead || lives > 1) && late.push(what));
      const watch = (signal: AbortSignal | undefined) => signal?.addEventListener("abort", () => (isDead ||= isFirst));
      const endedLate = new Set<unknown>();
      const middleware: Middleware = async (call, next) => {
        note("middleware in");
        watch(call.signal);
        await dawdle();
        const outcome = await next();
        if (endedLate.has(call)) note("middleware out");
        await dawdle();
        if (isDead) endedLate.add(call);
        return outcome;
      };
      const agent = (first: ReturnType<typeof calling>, tools: AnyTool[]): LoopOptions => ({
        client: scriptedClient(({ messages }, { signal }) => {
          watch(signal);
          return note("request") ?? (messages.length === 1 ? first : "Done.");
        }),
        tools,
        managers: {
          observers: [({ type }) => note(type)],
          hooks: { beforeTool: () => note("beforeTool"), beforeModel: () => note("beforeModel") },
          pipeline: [middleware, middleware],
          memory: { recall: async () => note("recall") ?? [], consolidate: async () => note("consolidate") } as never,
        },
      });
      const work = (name: string, background = false) =>
        tool({
          name,
          background,
          parallel: true,
          needsApproval: () => note("needsApproval") ?? false,
          execute: () => note("tool"),
        });
      const inner = agent(calling("a", "b"), [work("a", true), work("b")]);
      const clerk = agentTool({ name: "clerk", description: "", background: true, options: inner });
      return agent({ calls: [...delegating("clerk", "Go.").calls, ...calling("c", "d").calls] }, [
        clerk,
        work("c"),
        work("d"),
      ]);
    };
    return { options, input: "Go.", check: (run) => run.text === "Done." };
  });
  expect(failures).toEqual([]);
  expect(points).toBeGreaterThan(40);
  expect(late).toEqual([]);
});

test("a tool that ignores the crash ends before the resume, and one that cannot end holds nothing up", async () => {
  const { failures } = await crashTest(() => {
    let [atWork, overlaps, lives] = [0, 0, 0];
    const options = () => {
      overlaps += lives++ > 0 ? atWork : 0;
      let open = () => {};
      const opened = new Promise<void>((resolve) => (open = resolve));
      const slow = async () => {
        atWork++;
        await new Promise((resolve) => setImmediate(resolve));
        atWork--;
      };
      const executes = { slow, wait: () => (lives > 1 ? undefined : opened), open: () => open() };
      const tools = Object.entries(executes).map(([name, execute]) => tool({ name, parallel: true, execute }));
      return { client: scriptedClient([calling("slow", "wait", "open"), "Done."]), tools };
    };
    return { options, input: "Go.", check: () => overlaps === 0 };
  });
  expect(failures).toEqual([]);
});

describe("a list of replies keeps its place", () => {
  function steps(...names: string[]) {
    const done = new Map<string, string>();
    const tools = names.map((name) =>
      tool({ name, idempotent: true, execute: (_, { idempotencyKey }) => void done.set(idempotencyKey, name) }),
    );
    const check = ({ text }: { text: string }) =>
      expect([text, ...[...done.values()].sort()]).toEqual(["Done.", ...names]);
    return { tools, check };
  }
  const passes = async (make: (tools: AnyTool[]) => LoopOptions) => {
    const { failures } = await crashTest(() => {
      const { tools, check } = steps("a", "b");
      return { options: make(tools), input: "Go.", check };
    });
    expect(failures).toEqual([]);
  };
  const list = () => scriptedClient([calling("a"), calling("b"), "Done."]);

  test("behind wrappers", async () => {
    const rewriting = (inner: ModelClient): ModelClient => ({
      ...inner,
      generate: (request, options) => inner.generate({ ...request }, options),
    });
    await passes((tools) => ({ client: rateLimit(rewriting(list())), tools }));
  });

  test("in a client that a hook chooses", () =>
    passes((tools) => {
      const client = list();
      return { client: scriptedClient([]), tools, managers: { hooks: { beforeModel: () => ({ client }) } } };
    }));

  test("through errors, a fallback and a rejected reply, with no real wait and no timer left", async () => {
    // A real wait would never end on these timers.
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const busy = new ProviderError("rate_limit", "Slow down.", { retryAfterMs: 60_000 });
    await passes(([a, b]) => {
      let isDown = true;
      const execute: AnyTool["execute"] = (input, call) => {
        if (!isDown) return a?.execute?.(input, call);
        isDown = false;
        throw Object.assign(new Error("Down."), { retryable: true });
      };
      const afterModel = ({ message }: { message: Parameters<ScriptedReplier>[0]["messages"][0] }) =>
        textOf(message.parts) === "Rude." ? { retry: "Be polite." } : undefined;
      return {
        client: scriptedClient([busy, busy, busy, calling("a"), new ProviderError("auth", "No key.")]),
        tools: [{ ...(a as AnyTool), execute }, b as AnyTool],
        managers: { fallback: [scriptedClient([calling("b"), "Rude.", "Done."])], hooks: { afterModel } },
      };
    });
    expect(vi.getTimerCount()).toBe(0);
  });

  test("when two sub-agents share it with their parent", () =>
    passes((tools) => {
      const client = scriptedClient([
        delegating("clerk", "A", "B"),
        calling("a"),
        calling("b"),
        "One.",
        "Two.",
        "Done.",
      ]);
      return {
        client,
        tools: [agentTool({ name: "clerk", description: "", parallel: false, options: { client, tools } })],
      };
    }));

  test("when a tool makes it anew for each of its sub-agents", () =>
    passes((tools) => {
      const execute = (_: unknown, call: ToolContext) =>
        Promise.all(
          ["a", "b"].map((name) => runSubAgent(call, { client: scriptedClient([calling(name), "Ok."]), tools }, name)),
        ).then(() => "Ok.");
      return {
        client: scriptedClient([calling("both"), "Done."]),
        tools: [tool({ name: "both", idempotent: true, execute })],
      };
    }));

  test("when a compactor asks it for a summary", () =>
    passes((tools) => ({
      client: scriptedClient([
        calling("a"),
        new ProviderError("overflow", "Too long."),
        "A summary.",
        calling("b"),
        "Done.",
      ]),
      tools,
      messages: [
        { role: "user", content: "Long ago. ".repeat(300) },
        { role: "assistant", content: "Yes." },
      ],
      managers: {
        context: {
          compactor: async ({ messages, generate }) => {
            await generate({ messages: messages.slice(0, 1), tools: [], settings: {} });
            return messages.slice(2);
          },
        },
      },
    })));
});

describe("a run that pauses", () => {
  test.each(["the loop", "a sub-agent", "a background sub-agent"])(
    "in %s is answered once, and goes on",
    async (place) => {
      const { failures } = await crashTest(() => {
        const { charge, charges } = bank({ idempotent: true, needsApproval: true });
        const answer = vi.fn(async () => true);
        const check = () => expect([charges.size, answer.mock.calls.length]).toEqual([1, 1]);
        return { options: PLACES[place](charge), input: "Pay.", answer, check };
      });
      expect(failures).toEqual([]);
    },
  );

  test("gets its config at each resume, and its types from the scenario", async () => {
    const { failures } = await crashTest(() => {
      const users = new Set<string>();
      const ask = tool({ name: "ask", input: z.object({ question: z.string().optional() }) });
      const log = tool({
        name: "log",
        idempotent: true,
        execute: (_, { context }: ToolContext<{ user: string }>) => void users.add(context.user),
      });
      return {
        options: { client: scriptedClient([calling("ask"), calling("log"), '{"euros":5}']), tools: [ask, log] },
        input: "Go.",
        config: { context: { user: "ada" }, output: z.object({ euros: z.number() }), pauseWhen: () => true },
        answer: () => ({ output: "Five." }),
        check(run) {
          if (run.status !== "completed") return false;
          expectTypeOf(run.output).toEqualTypeOf<{ euros: number }>();
          expect(JSON.stringify(run.messages)).toContain("Five.");
          return run.output.euros === 5 && [...users].join() === "ada";
        },
      };
    });
    expect(failures).toEqual([]);
  });

  const sweep = (place: string, answer?: () => undefined | { input: object }) =>
    crashTest(() => {
      const { charge, charges } = bank({ needsApproval: true });
      const options = PLACES[place]({ ...charge, input: z.strictObject({}) });
      return { options, input: "Pay.", answer, check: ({ status }) => status === "paused" && charges.size === 0 };
    });

  test("stays paused for the check if the answer is nothing", async () => {
    expect((await sweep("the loop", () => undefined)).failures).toEqual([]);
  });

  test("does not pass for want of an answer, or go round for ever on a bad one", async () => {
    expect((await sweep("the loop")).failures).toMatchObject([
      { problem: expect.stringContaining("waits for the approval of charge") },
    ]);
    expect((await sweep("a sub-agent", () => ({ input: { odd: 1 } }))).failures).toMatchObject([
      { problem: expect.stringContaining("The answer for charge was not taken") },
    ]);
  });
});
