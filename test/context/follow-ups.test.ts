import { GoalReminder, type MessageInput, ProviderError, type TurnInfo } from "steadyloop";
import { describe, expect, test, vi } from "vitest";
import { noticesIn } from "../guards/notices.js";
import { calls, failureOf, makeLoop, makeTool, outline } from "../support/harness.js";
import { refusal, sizedLoop, sizedTool, working } from "./sizes.js";

const TASK = "Rename the billing tables, and never touch the audit table.";
const QUESTION = "Shall I rename the views too?";
const AGREED = `${TASK}\nYou said: ${QUESTION}\nThe user's latest message: yes`;
const tools = [makeTool("read")];
const after = (reply: string): MessageInput[] => [
  { role: "user", content: "Name a planet with rings." },
  { role: "assistant", content: "Saturn." },
  { role: "user", content: TASK },
  { role: "assistant", content: reply },
];

async function reminderFor(input: string, messages: MessageInput[]): Promise<string> {
  const { loop, client } = makeLoop(working(4), { tools, messages });
  await loop.run(input);
  return noticesIn(client.requests[4]);
}

describe("the goal reminder", () => {
  test("finds the task behind a note about rewound calls", async () => {
    const script = [calls("read"), "Done.", ...Array.from({ length: 4 }, () => calls("read")), "Done."];
    const { loop, client } = makeLoop(script, { tools, messages: after(QUESTION) });
    await loop.run("yes");
    await loop.rewindHistoryTo(4, { tellEffects: true });
    await loop.run("yes");
    expect(loop.conversation[4].metadata.source).toBe("note");
    expect(noticesIn(client.requests.at(-1))).toContain(AGREED);
  });

  test.each([
    [QUESTION, "yes"],
    [QUESTION, "Solo las vistas de 2024, por favor."],
    ["要重命名视图吗？", "只改去年的那些视图"],
    ["Tell me when to begin.", "Sounds good, please begin with the small ones."],
    ["Sag Bescheid.", "Ja, bitte."],
    ["准备好了。", "好的，继续"],
  ])("after %j and %j goes back to the task, and no further", async (reply, input) => {
    expect(await reminderFor(input, after(reply))).toContain(
      `[Your task was: "${TASK}\nYou said: ${reply}\nThe user's latest message: ${input}"\n`,
    );
  });

  test.each([
    ["Done.", "Count the stars."],
    ["完成了。", "请统计订单表的行数"],
    ["Done. Anything else?", `Count the stars. ${"Leave out the planets. ".repeat(5)}`.trim()],
  ])("after %j has only the new task %j", async (reply, input) => {
    expect(await reminderFor(input, after(reply))).toContain(`[Your task was: "${input}"\n`);
  });

  test("has the task and its steering after many a continue, through compactions", async () => {
    const { loop, client } = sizedLoop(() => calls("read"), { tools: [sizedTool("read", 1_000)] });
    const first = failureOf(loop.run(TASK, { maxTurns: 5 }));
    loop.steering.push("Leave the views as they are.");
    await first;
    for (let times = 0; times < 12; times++) {
      expect((await failureOf(loop.run("continue", { maxTurns: 5 }))).code).toBe("max_turns");
      expect(noticesIn(client.requests.at(-1))).toContain(
        `"${TASK}\nThe user said: Leave the views as they are.\nThe user's latest message: continue"`,
      );
    }
  });

  test("is the same after retry()", async () => {
    const work = working(4);
    let down = true;
    const { loop, client } = makeLoop(() => (down ? new ProviderError("auth", "bad key") : work()), {
      tools,
      messages: after(QUESTION),
    });
    await failureOf(loop.run("yes"));
    down = false;
    await loop.retry();
    expect(noticesIn(client.requests.at(-1))).toContain(AGREED);
  });

  test("does not go back past a task that was discarded", async () => {
    const script = [calls("read"), refusal(), refusal(), ...Array.from({ length: 4 }, () => calls("read")), "done"];
    const { loop, client } = makeLoop(script, { tools, messages: after("Done.") });
    expect((await failureOf(loop.run("Count the stars."))).code).toBe("context_exceeded");
    await loop.run("continue");
    expect(noticesIn(client.requests.at(-1))).toContain('Your task was: "continue"');
  });

  test("quotes nothing that was rewound", async () => {
    const { loop, client } = makeLoop(working(4), { tools, messages: after(QUESTION) });
    loop.rewindHistoryTo(2);
    await loop.run("continue");
    expect(noticesIn(client.requests[4])).toMatch(/"Name a planet with rings.\nYou said: Saturn.\n.*continue"/);
  });

  test("keeps the start of a long task, the question and the answer, within its bound", async () => {
    const reminder = await reminderFor("yes", [
      { role: "user", content: `${TASK} ${"More detail. ".repeat(500)}` },
      { role: "assistant", content: `${"A finding. ".repeat(500)}${QUESTION}` },
    ]);
    expect(reminder.length).toBeLessThan(1_400);
    expect(reminder).toMatch(/audit table.*You said: .*views too\?\n.*yes"/s);
  });

  test("works for a caller who gives it no background", () => {
    const task = [{ id: "a", role: "user", parts: [{ type: "text", text: TASK }] }] as const;
    const info = { turn: 5, task, conversation: task, context: undefined, signal: AbortSignal.abort() };
    expect(new GoalReminder().contribute(info)).toContain(`"${TASK}"`);
  });
});

describe("after a bare yes", () => {
  test("the loop notice says what was asked", async () => {
    const same = { calls: [{ name: "read", input: {} }] };
    const { loop, client } = makeLoop([same, same, same, "done"], { tools, messages: after(QUESTION) });
    await loop.run("yes");
    expect(noticesIn(client.requests[3])).toContain(`You were asked: ${AGREED}`);
  });

  test("memory is asked about the task", async () => {
    const recall = vi.fn(async (_query: string) => []);
    const managers = { memory: { recall, store: vi.fn() } };
    await makeLoop(["ok"], { managers, messages: after(QUESTION) }).loop.run("yes");
    expect(recall.mock.calls[0]?.[0]).toBe(`${TASK}\n${QUESTION}\nyes`);
  });

  test("a contributor gets the input as its task, and the rest as background", async () => {
    const seen: string[][] = [];
    const contributor = ({ task, background = [] }: TurnInfo) => void seen.push(outline(task), outline(background));
    await makeLoop(["ok"], { managers: { contributors: [contributor] }, messages: after(QUESTION) }).loop.run("yes");
    expect(seen).toEqual([["user: yes"], [`user: ${TASK}`, `assistant: ${QUESTION}`]]);
  });
});
