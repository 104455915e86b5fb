import { type AnyTool, memoryStore, type ToolContext, tool } from "steadyloop";
import { crashTest, scriptedClient } from "steadyloop/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";

import { bank, calling, never, PLACES, persistent, pointsOf } from "./agents.js";

describe("the cure", () => {
  const sweep = (...how: Parameters<typeof bank>) =>
    crashTest(async () => {
      const { charge, check } = bank(...how);
      return { options: PLACES["the loop"](charge), input: "Pay.", check };
    });

  test("can be a key of the tool's own, with nothing declared", async () => {
    expect((await sweep({}, () => "order-7")).failures).toEqual([]);
  });

  test.each(["idempotent", "readOnly"])("for a tool that is %s in name only says so", async (flag) => {
    const { failures } = await sweep({ [flag]: true }, () => ({}));
    expect(failures[0]?.cure).toContain(`charge is declared ${flag}, so it ran again`);
    expect(failures[0]?.cause).toMatchObject({ name: "AssertionError" });
    expect(Object.keys(failures[0] as object)).toEqual(["point", "call", "problem", "cure"]);
  });

  test("for a charge that a crash loses says that it was not made again", async () => {
    const report = await crashTest(() => {
      const { charge, check } = bank();
      return {
        options: { client: scriptedClient([calling("charge"), "Paid."]), tools: [charge] },
        input: "Pay.",
        check,
      };
    });
    expect(pointsOf(report)).toEqual(["just after the start of charge was stored", "just before charge ran"]);
    expect(report.failures[0]?.cure).toContain("was not made again");
  });

  test("names the call that was cut off, and not the neighbour at which the process died", async () => {
    const { failures } = await crashTest(() => {
      const { charge: quick, charges } = bank({ parallel: true });
      const later = <T>(value: T) => new Promise<T>((resolve) => setImmediate(resolve, value));
      const charge: AnyTool = { ...quick, execute: (input, call) => later(quick.execute?.(input, call)).then(later) };
      const look = tool({ name: "look", readOnly: true, execute: () => later("Seen.") });
      const client = scriptedClient((request, options) =>
        request.messages.length === 1 ? calling("charge", "look") : persistent(request, options),
      );
      return { options: { client, tools: [charge, look] }, input: "Pay.", check: () => charges.size === 1 };
    });
    const beside = failures.find(({ point }) => point.includes("just after look had run"));
    expect(beside).toMatchObject({ call: "charge()", problem: "The check failed: It returned false." });
  });

  test("for an effect in a hook names hooks", async () => {
    const { failures } = await crashTest(() => {
      let mails = 0;
      const managers = { hooks: { beforeTool: () => void mails++ } };
      return {
        options: { ...PLACES["the loop"](bank({ idempotent: true }).charge), managers },
        input: "Pay.",
        check: () => mails === 1,
      };
    });
    expect(failures[0]).toMatchObject({ call: "charge()", cure: expect.stringContaining("hooks") });
  });
});

test("a failure prints on plain lines, with the call's input", async () => {
  const { failures } = await crashTest(() => {
    const { charge, charges } = bank();
    const client = scriptedClient([{ calls: [{ name: "charge", input: { order: "7", euros: 5 } }] }, "Paid."]);
    return {
      options: { client, tools: [charge] },
      input: "Pay.",
      check: () => charges.size > 0 || new Error("Unpaid:\n\n0 !== 1\n"),
    };
  });
  expect(failures[0]).toMatchObject({
    call: "charge(order: '7', euros: 5)",
    problem: "The check failed: Unpaid: 0 !== 1",
  });
});

test("options that are a function lose their memory in the crash", async () => {
  const report = await crashTest(() => {
    let charges = 0;
    const options = () => {
      const seen = new Set<string>();
      const execute = (_: unknown, { idempotencyKey }: ToolContext) =>
        seen.has(idempotencyKey) || (seen.add(idempotencyKey) && ++charges);
      return {
        client: scriptedClient([calling("charge"), "Paid."]),
        tools: [tool({ name: "charge", idempotent: true, execute })],
      };
    };
    return { options, input: "Pay.", check: () => charges === 1 };
  });
  expect(pointsOf(report)).toEqual([
    "just after charge had run, with its result not yet stored",
    "just before the result of charge was stored",
  ]);
});

describe("a scenario that cannot be tested", () => {
  const plain = (check: () => unknown = () => {}) => ({
    options: { client: scriptedClient(["Hi."]) },
    input: "Hi.",
    check,
  });
  const only = (problem: string | RegExp, point = "with no crash") => ({
    failures: [{ point: expect.stringContaining(point), problem: expect.stringMatching(problem) }],
  });

  test.each([
    [() => false, "returned false"],
    [async () => false, "returned false"],
    [() => Promise.reject(new Error("Too many.")), "Too many"],
    [() => new Error("Too many."), "Too many"],
    [() => 2, "must be true, false or nothing, but is 2"],
    [() => null, "but is null"],
    [() => "Charged twice", 'but is "Charged twice"'],
    [() => ({ ok: false }), "but is an object"],
    [() => () => false, "but is a function"],
  ])("fails with no crash if its check is %s", async (check, problem) => {
    expect(await crashTest(() => plain(check))).toMatchObject({ points: 0, ...only(problem) });
  });

  test("is not one whose check returns a matcher's result", async () => {
    expect((await crashTest(() => plain(() => expect([1]).toHaveLength(1)))).failures).toEqual([]);
  });

  test("says that its run fails with no crash", async () => {
    const report = await crashTest(() => ({ ...plain(), options: { client: scriptedClient([]) } }));
    expect(report).toMatchObject(only(/^The run failed: .*Add a reply/));
  });

  test("says that it shares a client or a session", async () => {
    const shared = plain();
    expect(await crashTest(() => shared)).toMatchObject(only("passed once, and not a second time"));
    const address = { store: memoryStore(), sessionId: "s" };
    const report = await crashTest(() => ({ ...plain(), options: { ...plain().options, ...address } }));
    expect(report).toMatchObject(only("has this session already"));
  });

  test.each([
    [2, "only one of two runs had charge", "with no crash"],
    [3, "never came to that point", "crash"],
  ])("says that it changes at run %i", async (from, problem, point) => {
    let runs = 0;
    const report = await crashTest(() => {
      const client = scriptedClient(++runs < from ? [calling("charge"), "Paid."] : ["No."]);
      return { ...plain(), options: { client, tools: [bank().charge] } };
    });
    expect(report).toMatchObject(only(problem, point));
  });

  test("says where it hangs, and leaves no timer", async () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const sweep = async (scenario: Parameters<typeof crashTest>[0]) => {
      const report = crashTest(scenario, { timeoutMs: 500 });
      await vi.advanceTimersByTimeAsync(1_000);
      expect(vi.getTimerCount()).toBe(0);
      return report;
    };
    const stuckAt = (run: number) => () => {
      let runs = 0;
      const execute = () => (++runs === run ? never() : "Charged.");
      return { ...plain(), options: PLACES["the loop"](tool({ name: "charge", idempotent: true, execute })) };
    };
    expect(await sweep(never)).toMatchObject(only(/^scenario\(\) did not end within 500 ms/));
    expect(await sweep(() => plain(never))).toMatchObject(only("^The check did not end"));
    expect((await sweep(stuckAt(1))).failures).toMatchObject([{ point: "with no crash", call: "charge()" }]);
    expect(await sweep(stuckAt(2))).toMatchObject(only("^The run did not end", "just after charge had run"));
  });

  test.each([
    [plain(), "The scenario must be a function"],
    [() => undefined, "scenario() must be an object, but is missing"],
    [() => ({ ...plain(), check: undefined }), "scenario().check must be a function"],
    [() => ({ ...plain(), context: {} }), "use config.context"],
  ])("is refused if it is malformed (%#)", async (scenario, message) => {
    await expect(crashTest(scenario as never)).rejects.toMatchObject({
      code: "invalid_input",
      message: expect.stringContaining(message),
    });
  });
});
