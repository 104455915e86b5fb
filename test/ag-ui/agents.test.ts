import { agentTool, handoff, textOf, tool } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { BLOCKED, payments } from "../ai-sdk/edits.js";
import { deferred } from "../support/harness.js";
import { makeSite, slowReply } from "./site.js";

const edited = (amount: unknown) => ({ approved: true, editedArgs: { amount } });

describe("editedArgs", () => {
  test("asks again until they fit, and then run and are shown exactly", async () => {
    const { pay, paid, asked } = payments();
    const site = makeSite([asked, "Done."], { loop: { tools: [pay] } });
    const page = site.page();
    await page.say("Pay");
    for (const [amount, problem] of [
      [900, "500"],
      ["all", "number"],
    ] as const) {
      await page.answer(edited(amount));
      for (const { pendingInterrupts } of [page, await site.reloaded()])
        expect(pendingInterrupts).toMatchObject([{ id: "c", metadata: { problem: expect.stringContaining(problem) } }]);
    }
    await page.answer(edited(50));
    expect(paid).toEqual([50]);
    for (const { lines } of [page, await site.reloaded()])
      expect(lines).toEqual(["user: Pay", 'assistant: pay({"amount":50})', 'tool: {"paid":50}', "assistant: Done."]);
  });

  test("that change nothing are a plain approval", async () => {
    const { pay, paid, asked } = payments();
    const site = makeSite([asked, "Done."], { loop: { tools: [pay] } });
    const page = site.page();
    await page.say("Pay");
    await page.answer(edited(250));
    expect(paid).toEqual([250]);
    expect(JSON.stringify(site.model.requests.at(-1)?.messages)).not.toContain("The user changed");
  });

  test("reach a sub-agent's call", async () => {
    const { pay, paid, asked } = payments();
    const clerk = agentTool({
      name: "clerk",
      description: "Pays",
      options: { client: scriptedClient([asked, "Paid."]), tools: [pay] },
    });
    const page = makeSite([{ calls: [{ name: "clerk", input: { task: "Pay" } }] }, "Done."], {
      loop: { tools: [clerk] },
    }).page();
    await page.say("Pay");
    await page.answer(edited(900));
    await page.answer(edited(50));
    expect([paid, page.lines.at(-1)]).toEqual([[50], "assistant: Done."]);
  });
});

describe("a guardrail", () => {
  function beforeInput({ messages }) {
    const text = textOf(messages[0].parts);
    if (text === "Bomb") return { block: "SECRET" };
    if (text === "Hours?") return { reply: "Nine to five." };
    return { messages: [{ role: "user" as const, content: text.replace(/\d+/, "#") }] };
  }

  test("blocks, rewrites and replies, and the client keeps only what was stored", async () => {
    const afterModel = vi.fn().mockReturnValueOnce({ block: "SECRET" });
    const site = makeSite(["Rude", "Noted."], { loop: { managers: { hooks: { beforeInput, afterModel } } } });
    const page = site.page();
    const blocked = { type: "RUN_ERROR", code: "blocked", message: BLOCKED };
    expect([(await page.say("Bomb")).at(-1), page.lines]).toMatchObject([blocked, []]);
    expect((await page.say("One")).at(-1)).toMatchObject(blocked);
    for (const text of ["Hours?", "Card 4111"]) await page.say(text);
    for (const { lines } of [page, await site.reloaded()])
      expect(lines).toEqual([
        "user: One",
        "user: Hours?",
        "assistant: Nine to five.",
        "user: Card #",
        "assistant: Noted.",
      ]);
  });

  test("rewrites and drops steering", async () => {
    const { reply, finish } = slowReply({ text: "Good " });
    const site = makeSite([reply, "Noted."], { loop: { managers: { hooks: { beforeInput } } } });
    const page = site.page();
    const running = page.say("Hi");
    await page.shows("assistant: Good ");
    for (const text of ["Bomb", "Card 4111"]) await site.host.send("t", text, { mode: "steer" });
    await expect.poll(async () => (await site.store.read("t"))?.records.join()).toContain('"type":"steer"');
    finish("Good day.");
    await running;
    expect(page.lines).toEqual(["user: Hi", "assistant: Good day.", "user: Card #", "assistant: Noted."]);
  });
});

test("a handoff is a call, and the next agent goes on in the same run", async () => {
  const billing = handoff({ name: "billing", description: "Bills", options: { client: scriptedClient(["Billing."]) } });
  const site = makeSite([{ calls: [{ name: billing.name, input: {} }] }], { loop: { tools: [billing] } });
  const page = site.page();
  await page.say("Hi");
  expect([page.lines.at(-1), page.messages]).toEqual(["assistant: Billing.", (await site.reloaded()).messages]);
});

describe("a background call", () => {
  const asked = { calls: [{ name: "build", callId: "c", input: {} }] };

  test.each([0, 2])("frees the client for %d messages, and one that connects gets its reply live", async (count) => {
    const result = deferred<string>();
    const { reply, finish } = slowReply({ text: "It " });
    const tools = [tool({ name: "build", background: true, execute: () => result.promise })];
    const site = makeSite([asked, "Building.", ...Array(count).fill("Hello."), reply], { loop: { tools } });
    onTestFinished(() => result.resolve("Too late"));
    const page = site.page();
    for (const text of ["Build", ...Array(count).fill("Hi")])
      expect((await page.say(text)).at(-1)).toMatchObject({
        outcome: { type: "success" },
        result: { background: true },
      });
    expect(page.messages[2]).toMatchObject({ role: "tool", metadata: { status: "background" } });
    const following = page.load();
    await expect.poll(() => page.isRunning).toBe(true);
    result.resolve("No errors.");
    await page.shows("assistant: It ");
    finish("It passed.");
    expect((await following).at(-1)).not.toHaveProperty("result");
    const chatter = Array(count).fill(["user: Hi", "assistant: Hello."]).flat();
    expect(page.lines).toEqual([
      "user: Build",
      "assistant: build({})",
      "tool: No errors.",
      "assistant: Building.",
      ...chatter,
      "assistant: It passed.",
    ]);
    expect(page.messages).toEqual((await site.reloaded()).messages);
  });

  test("that the front end owes holds no message up, and is answered later", async () => {
    const site = makeSite([asked, "Asked.", "Hello.", "Thanks."], {
      loop: { tools: [tool({ name: "build", background: true })] },
    });
    const page = site.page();
    expect((await page.say("Build")).at(-1)).toMatchObject({ outcome: { pendingToolCallIds: ["c"] } });
    await page.say("Hi");
    expect(page.lines.at(-1)).toBe("assistant: Hello.");
    expect((await page.load()).at(-1)).toMatchObject({ outcome: { pendingToolCallIds: ["c"] } });
    page.addMessage({ id: "mine", role: "tool", toolCallId: "c", content: "Built." });
    await page.go();
    expect(page.lines).toEqual([
      "user: Build",
      "assistant: build({})",
      "tool: Built.",
      "assistant: Asked.",
      "user: Hi",
      "assistant: Hello.",
      "assistant: Thanks.",
    ]);
  });
});
