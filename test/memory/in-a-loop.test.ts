import { inProcessMemory, type Memory, type ModelRequest, rememberTool } from "steadyloop";
import { describe, expect, it, vi } from "vitest";
import {
  calls,
  deferred,
  eventsOf,
  failureOf,
  heldTool,
  makeLoop,
  makeTool,
  never,
  resultsIn,
  textIn,
} from "../support/harness.js";

const transientsOf = (request: ModelRequest | undefined) =>
  (request?.messages ?? [])
    .filter(({ metadata }) => metadata?.source === "transient")
    .map(({ parts }) => textIn(parts));

const stub = (methods: Partial<Memory>): Memory => ({
  store: async (text) => ({ id: "id", text }),
  recall: async () => [],
  ...methods,
});

function hanging() {
  const started = deferred<AbortSignal | undefined>();
  const hang = (options?: { signal?: AbortSignal }) => {
    started.resolve(options?.signal);
    return never();
  };
  return { hang, started: started.promise };
}

describe("recalled entries", () => {
  it("ride as one transient that is marked as reference, and never enter the history", async () => {
    const memory = inProcessMemory();
    for (const text of ["Oslo fact1", "Oslo fact2", "Oslo fact3", "Oslo fact4", "Bergen"]) await memory.store(text);
    const { loop, client } = makeLoop(["ok"], { managers: { memory } });
    await loop.run("Tell me about Oslo");
    const [transient, ...others] = transientsOf(client.requests[0]);
    expect(others).toEqual([]);
    expect(transient?.match(/fact\d|Bergen/g)).toEqual(["fact4", "fact3", "fact2"]);
    expect(transient).toMatch(/reference/i);
    expect(transient).toMatch(/not.*instructions/i);
    expect(JSON.stringify(loop.conversation)).not.toContain("fact");
  });

  it("are three at most, even from a memory that ignores the limit", async () => {
    const recall = async () => Array.from({ length: 9 }, (_, index) => ({ id: `${index}`, text: `fact${index}` }));
    const { loop, client } = makeLoop(["ok"], { managers: { memory: stub({ recall }) } });
    await loop.run("go");
    expect(transientsOf(client.requests[0])[0]?.match(/fact\d/g)).toHaveLength(3);
  });

  it("follow each run's own task, and add nothing when none is relevant", async () => {
    const memory = inProcessMemory();
    await memory.store("Oslo is rainy");
    const { loop, client } = makeLoop(["ok", "fine"], { managers: { memory } });
    await loop.run("Oslo?");
    await loop.run("Paris?");
    expect(client.requests.map((request) => transientsOf(request).length)).toEqual([1, 0]);
  });

  it("are still there for the answer after a tool call, without a second recall", async () => {
    const recall = vi.fn(async () => [{ id: "id", text: "Oslo is rainy" }]);
    const options = { tools: [makeTool("look")], managers: { memory: stub({ recall }) } };
    const { loop, client } = makeLoop([calls("look"), "ok"], options);
    await loop.run("Oslo?");
    expect(transientsOf(client.requests[1]).join()).toContain("rainy");
    expect(recall).toHaveBeenCalledTimes(1);
  });

  it("do not hold up a cancel", async () => {
    const { hang, started } = hanging();
    const { loop } = makeLoop([], { managers: { memory: stub({ recall: (_, options) => hang(options) }) } });
    const failure = failureOf(loop.run("go"));
    const signal = await started;
    loop.cancel();
    expect([(await failure).code, signal?.aborted]).toEqual(["cancelled", true]);
  });
});

describe("the remember tool", () => {
  it("stores what a later loop recalls", async () => {
    const memory = inProcessMemory();
    const call = { calls: [{ name: "remember", input: { text: "Ann drinks oolong" } }] };
    await makeLoop([call, "noted"], { tools: [rememberTool(memory)] }).loop.run("I drink oolong");
    const { loop, client } = makeLoop(["ok"], { managers: { memory } });
    await loop.run("Order a drink for Ann");
    expect(transientsOf(client.requests[0]).join()).toContain("oolong");
  });

  it("tells the model why a text was refused", async () => {
    const call = { calls: [{ name: "remember", input: { text: "too long" } }] };
    const { loop } = makeLoop([call, "ok"], { tools: [rememberTool(inProcessMemory({ maxEntryChars: 3 }))] });
    const [result] = resultsIn((await loop.run("go")).messages);
    expect([result?.isError, textIn(result?.content ?? [])]).toEqual([true, expect.stringContaining("Shorten it")]);
  });
});

describe("consolidation in a loop", () => {
  it.each([
    ["completes", ["ok"]],
    ["fails", []],
  ])("happens once, before run_end, when a run %s", async (_, script) => {
    const endsSeen: number[] = [];
    const consolidate = async () => void endsSeen.push(eventsOf(events, "run_end").length);
    const { loop, events } = makeLoop(script, { managers: { memory: stub({ consolidate }) } });
    await loop.run("go").catch(() => {});
    expect(endsSeen).toEqual([0]);
  });

  it("is given up after 5 s with a warning", async () => {
    const { hang, started } = hanging();
    const { loop, clock, events } = makeLoop(["ok"], { managers: { memory: stub({ consolidate: hang }) } });
    const run = loop.run("go");
    const signal = await started;
    await clock.advance(4999);
    expect(eventsOf(events, "run_end")).toEqual([]);
    await clock.advance(1);
    expect([(await run).status, signal?.aborted]).toEqual(["completed", true]);
    expect(eventsOf(events, "warning")).toMatchObject([{ code: "memory_failed" }]);
  });

  it("happens after a cancel too, and does not hold up the run", async () => {
    const held = heldTool("wait");
    const signals: (AbortSignal | undefined)[] = [];
    const consolidate = (options) => {
      signals.push(options.signal);
      return never();
    };
    const { loop } = makeLoop([calls("wait")], {
      tools: [held.tool],
      managers: { memory: stub({ consolidate }) },
    });
    const failure = failureOf(loop.run("go"));
    await held.started;
    loop.cancel();
    expect((await failure).code).toBe("cancelled");
    expect(signals.map((signal) => signal?.aborted)).toEqual([false]);
  });

  it.each(["cancel()", "the caller's signal"])(
    "is cut short by %s, which leaves the outcome alone",
    async (way) => {
      const { hang, started } = hanging();
      const controller = new AbortController();
      const { loop } = makeLoop(["ok"], { managers: { memory: stub({ consolidate: hang }) } });
      const run = loop.run("go", { signal: controller.signal });
      await started;
      if (way === "cancel()") loop.cancel();
      else controller.abort();
      expect((await run).status).toBe("completed");
    },
    5000,
  );
});

describe("a memory fault", () => {
  const fail = () => {
    throw new Error("disk on fire");
  };

  it.each<[string, Partial<Memory>]>([
    ["recall throws", { recall: fail }],
    ["recall rejects", { recall: async () => fail() }],
    ["recall hangs", { recall: never }],
    ["recall gives nonsense", { recall: async () => [null] as never }],
    ["consolidate throws", { consolidate: fail }],
    ["consolidate rejects", { consolidate: async () => fail() }],
  ])(
    "is one warning and never fails the run: %s",
    async (_, methods) => {
      const options = { tools: [makeTool("look")], managers: { memory: stub(methods) } };
      const { loop, clock, events } = makeLoop([calls("look"), "ok"], options);
      expect((await clock.run(loop.run("go"))).text).toBe("ok");
      expect(eventsOf(events, "warning")).toMatchObject([{ code: "memory_failed" }]);
    },
    5000,
  );
});
