import { ConstrainedProfile } from "steadyloop";
import { describe, expect, it } from "vitest";
import { aiSdkArm } from "../eval/arms/ai-sdk.js";
import type { Arm } from "../eval/arms/arm.js";
import { steadyloopArm } from "../eval/arms/steadyloop.js";
import { target } from "../eval/report.js";
import { signTest, wilson } from "../eval/statistics.js";
import { isHeldOut, TASKS } from "../eval/tasks/index.js";
import { KINDS, newWorld, type Task } from "../eval/tasks/task.js";
import { runTrial, type Trial } from "../eval/trial.js";

const WINDOW = 1280;

/** Judges a run that makes the calls of `script` and gives its answer. */
function accepts(task: Task, script: Task["solution"]): boolean {
  const world = newWorld(task, WINDOW);
  for (const step of script) {
    if (typeof step === "string") return task.check({ text: step, output: task.output && JSON.parse(step) }, world);
    try {
      task.tools.find(({ name }) => name === step[0])?.run(step[1], world);
    } catch (error) {
      if (task.kind !== "tool error") throw error;
    }
  }
  return false;
}

function scriptedTrial(arm: Arm, task: Task, script: Task["solution"], seeds: number[] = []) {
  let turn = 0;
  const ask = async (_: string, body: string) => {
    seeds.push(JSON.parse(body).seed);
    const step = script[turn++] ?? "";
    const call = {
      id: `call_${turn}`,
      type: "function",
      function: { name: step[0], arguments: JSON.stringify(step[1]) },
    };
    const message = { role: "assistant", ...(typeof step === "string" ? { content: step } : { tool_calls: [call] }) };
    const usage = { prompt_tokens: 9, completion_tokens: 1, total_tokens: 10 };
    return { status: 200, body: JSON.stringify({ choices: [{ index: 0, message, finish_reason: "stop" }], usage }) };
  };
  return runTrial(arm, task, 1, { model: "scripted", baseURL: "http://127.0.0.1/v1", windowTokens: WINDOW, ask });
}

describe("the evaluation's tasks", () => {
  it("hold out a third, with each kind among them", () => {
    const heldOut = TASKS.filter(isHeldOut);
    expect([new Set(TASKS.map(({ id }) => id)).size, heldOut.length]).toEqual([30, 10]);
    expect(new Set(heldOut.map(({ kind }) => kind))).toEqual(new Set(KINDS));
  });

  it.each(TASKS)("accept a right run of $id, and reject an idle one and one with a stray change", (task) => {
    expect(accepts(task, task.solution)).toBe(true);
    expect(accepts(task, [task.output ? "{}" : `Done: ${task.prompt}`])).toBe(false);
    const stray = {
      ...task,
      check: ((answer, world) => {
        world.effects.push("stray");
        world.files.set("stray.txt", "");
        return task.check(answer, world);
      }) satisfies Task["check"],
    };
    expect(accepts(stray, task.solution)).toBe(false);
  });
});

describe.each([
  ["the AI SDK", aiSdkArm],
  ["steadyloop", steadyloopArm(new ConstrainedProfile())],
])("a trial through %s", (_, arm) => {
  const task = TASKS.find(({ id }) => id === "typed-price") as Task;

  it("counts tokens and invalid calls, and passes once the model has corrected itself", async () => {
    const outcome = await scriptedTrial(arm, task, [["get_price", { item: "chair" }], ...task.solution]);
    expect(outcome).toMatchObject({ passed: true, tokens: 30, calls: 2, invalidCalls: 1 });
  });

  it("fails on a wrong answer", async () => {
    expect(await scriptedTrial(arm, task, ['{"euros":1}'])).toMatchObject({ passed: false });
  });
});

it("gives each request of a run its own seed, and each arm the same ones", async () => {
  const task = TASKS.find(({ id }) => id === "price-of-order") as Task;
  const [theirs, ours] = [[], []];
  await scriptedTrial(aiSdkArm, task, task.solution, theirs);
  await scriptedTrial(steadyloopArm(new ConstrainedProfile()), task, task.solution, ours);
  expect(new Set(ours).size).toBe(3);
  expect(ours).toEqual(theirs);
});

describe("the evaluation's verdict", () => {
  const failing = (arm: string, failures: number): Trial[] =>
    TASKS.filter(isHeldOut).map((task, index) => ({
      arm,
      task,
      passed: index >= failures,
      tokens: 0,
      calls: 0,
      invalidCalls: 0,
      transcript: [],
    }));

  it("holds only if the defaults fail at most half as often as a baseline that ran", () => {
    expect(target([...failing("ai-sdk", 6), ...failing("defaults", 3)]).holds).toBe(true);
    expect(target([...failing("ai-sdk", 6), ...failing("defaults", 4)]).holds).toBe(false);
    expect(target(failing("defaults", 0)).holds).toBe(false);
  });

  it("agrees with known intervals and tests", () => {
    expect(wilson(0.5, 10)).toEqual([expect.closeTo(0.2366, 3), expect.closeTo(0.7634, 3)]);
    expect([signTest(0, 0), signTest(6, 0), signTest(1, 4)]).toEqual([1, 0.03125, 0.375]);
  });
});
