import { type AnyTool, type Detector, FrontierProfile, type ManagerOptions } from "steadyloop";
import { describe, expect, it } from "vitest";
import {
  calls,
  eventsOf,
  failureOf,
  type Harness,
  type HarnessOptions,
  makeLoop,
  makeTool,
  outline,
  type Script,
  snapshotOf,
} from "../support/harness.js";
import { noticesIn, requestsWithNotices, warningsIn } from "./notices.js";

const call = (input: object = {}, name = "look") => ({ calls: [{ name, input }] });
const repeated = (times: number) => Array.from({ length: times }, () => call());

function watched(script: Script, detection?: ManagerOptions["detection"], options: HarnessOptions = {}) {
  const tools = [makeTool("look", () => "nothing"), makeTool("peek", () => "nothing")];
  return makeLoop(script, { tools, profile: FrontierProfile, managers: { detection }, ...options });
}

function findingsIn({ events }: Harness): string[] {
  return eventsOf(events, "loop_detected").map(({ action }) => action);
}

describe("repeated calls", () => {
  it("warn observers and the model at the third, for one request and not in the history", async () => {
    const test = watched([...repeated(3), calls("peek"), "done"]);
    await test.loop.run("Go.");
    expect(findingsIn(test)).toEqual(["warn"]);
    expect(requestsWithNotices(test.client.requests)).toEqual([4]);
    expect(noticesIn(test.client.requests[3])).toContain("look was called 3 times");
    expect(noticesIn(test.client.requests[3])).toMatch(/You were asked: Go\.\n.*reply now in a plain sentence/);
    expect(JSON.stringify(test.loop.conversation)).not.toContain("3 times");
  });

  it("end the run at the tenth, and the next run starts clean", async () => {
    const test = watched([...repeated(10), call(), "done"]);
    expect((await failureOf(test.loop.run("Go."))).code).toBe("loop_detected");
    expect(test.client.requests).toHaveLength(10);
    expect(findingsIn(test).at(-1)).toBe("stop");
    expect((await test.loop.run("Again.")).text).toBe("done");
    expect(requestsWithNotices(test.client.requests.slice(10))).toEqual([]);
  });

  it("do not stop the next run if this one ended first", async () => {
    const { loop } = watched([...repeated(10), "done"]);
    await loop.run("Go.", { stopWhen: ({ turn }) => turn === 10 });
    expect((await loop.run("Again.")).text).toBe("done");
  });

  it("hand back steering that the stop keeps from the model", async () => {
    const { loop } = watched(repeated(10));
    loop.on("response", ({ turn }) => turn === 10 && loop.steering.push("Try the cellar."));
    expect((await failureOf(loop.run("Go."))).code).toBe("loop_detected");
    expect(outline(loop.steering.takeLeftovers())).toEqual(["user: Try the cellar."]);
    expect(outline(loop.conversation)).not.toContain("user: Try the cellar.");
  });

  it.each<[string, AnyTool[]]>([
    ["fails", [makeTool("look", () => Promise.reject(new Error("Locked.")))]],
    ["does not exist", []],
    ["has its output cut", [makeTool("look", () => "word ".repeat(4_000))]],
    ["is memoized", [makeTool("look", () => "nothing", { readOnly: true, cacheable: true })]],
  ])("count also if the tool %s", async (_, tools) => {
    const { loop } = makeLoop(repeated(10), { tools });
    expect((await failureOf(loop.run("Go."))).code).toBe("loop_detected");
  });

  it("count whatever the order of their keys, and whatever comes between them", async () => {
    const [ab, ba] = [call({ a: 1, b: { c: 2, d: 3 } }), call({ b: { d: 3, c: 2 }, a: 1 })];
    const test = watched([ab, calls("peek"), ba, calls("peek"), ab, "done"]);
    await test.loop.run("Go.");
    expect(findingsIn(test)).toEqual(["warn"]);
  });

  it.each([
    [97, ["warn"]],
    [98, []],
  ])("count within the last 100: with %i others between them", async (others, expected) => {
    const test = watched([...repeated(2), calls(...Array(others).fill("peek")), call(), "done"]);
    await test.loop.run("Go.");
    expect(findingsIn(test)).toEqual(expected);
  });

  it("are no loop if the tool, the input or the result differs", async () => {
    let polls = 0;
    const test = watched([
      ...repeated(2),
      call({}, "peek"),
      call({ a: 1 }),
      ...Array(12).fill(call({}, "poll")),
      "done",
    ]);
    test.loop.toolRegistry.register(makeTool("poll", () => `${++polls}% done`));
    await test.loop.run("Go.");
    expect(polls).toBe(12);
    expect(findingsIn(test)).toEqual([]);
  });

  it("are counted across a resume in another loop, which repeats no event", async () => {
    const tools = [makeTool("look"), makeTool("risky", undefined, { needsApproval: true })];
    const first = watched([...repeated(9), calls("risky")], {}, { tools });
    await first.loop.run("Go.");
    const second = watched([call()], {}, { tools, machine: snapshotOf(first.loop), onApproval: () => true });
    expect((await failureOf(second.loop.resume())).code).toBe("loop_detected");
    expect(findingsIn(second)).toEqual(["stop"]);
  });

  it("follow the caller's thresholds, or pass if detection is off", async () => {
    const strict = watched(repeated(3), { warnAt: 2, stopAt: 3 });
    expect((await failureOf(strict.loop.run("Go."))).code).toBe("loop_detected");
    expect(findingsIn(strict)).toEqual(["warn", "stop"]);
    const off = watched([...repeated(11), "done"], false);
    await off.loop.run("Go.");
    expect(findingsIn(off)).toEqual([]);
  });
});

describe("final replies", () => {
  const text = (shared: number, own: string) => [...Array.from({ length: shared }, (_, n) => `w${n}`), own].join(" ");

  it.each<[string, string[], string[]]>([
    ["warn when three are near-identical", ["a", "b", "c"].map((own) => text(60, own)), ["warn"]],
    ["warn in a language without spaces", Array(3).fill("申し訳ありませんが、できません。"), ["warn"]],
    ["pass when only two are", [text(60, "a"), text(60, "b"), "Something else."], []],
    ["pass when they overlap less", ["a", "b", "c"].map((own) => text(15, own)), []],
  ])("%s", async (_, replies, expected) => {
    const test = watched(replies);
    for (const reply of replies) expect((await test.loop.run("Well?")).text).toBe(reply);
    expect(findingsIn(test)).toEqual(expected);
  });
});

describe("the caller's own detector", () => {
  it("can stop a run with its own message", async () => {
    const detector: Detector = { onCall: ({ name }) => ({ action: "stop", message: `No more ${name}.` }) };
    const error = await failureOf(watched([call()], { detector }).loop.run("Go."));
    expect(error).toMatchObject({ code: "loop_detected", message: "No more look." });
  });

  it.each<[string, string, () => unknown]>([
    ["startRun", "throws", () => JSON.parse("{")],
    ["onCall", "throws", () => JSON.parse("{")],
    ["onReply", "throws", () => JSON.parse("{")],
    ["startRun", "rejects", () => Promise.reject(new Error("Broken."))],
    ["onCall", "returns no finding but something else", () => "stop"],
  ])("is off for the life of the loop, with one warning, if %s %s", async (method, _, broken) => {
    let asked = 0;
    const ask = () => {
      asked++;
      return broken();
    };
    const test = watched([...repeated(2), "done", ...repeated(11), "done"], { detector: { [method]: ask } });
    expect((await test.loop.run("Go.")).text).toBe("done");
    expect((await test.loop.run("Again.")).text).toBe("done");
    expect(asked).toBe(1);
    expect(warningsIn(test)).toEqual(["detection_failed"]);
    expect(findingsIn(test)).toEqual([]);
  });
});
