import * as v7 from "ai";
import * as v6 from "ai-v6";
import { agentTool, handoff, readSession, textOf, tool } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { deferred } from "../support/harness.js";
import { CHAT, call, outline, SESSION, site, slow, until } from "./chat-site.js";
import { approveWith, BLOCKED, cardOf, payments } from "./edits.js";

const asksAgain = (text: string) => ({
  state: "approval-requested",
  approval: { descriptor: { problem: expect.stringContaining(text) } },
});
const noBombs = {
  beforeInput: ({ messages }) => (textOf(messages[0].parts) === "Bomb" ? { block: "SECRET" } : undefined),
};

describe.each([
  ["7", v7],
  ["6", v6 as unknown as typeof v7],
])("chatHandler with AI SDK %s", (_, sdk) => {
  describe("an edited approval", () => {
    it("asks again until it fits, also after a reload, and then runs and is shown exactly", async () => {
      const { pay, paid, asked } = payments();
      const { open, history } = site(sdk, [asked, "Done."], { loop: { tools: [pay] } });
      const { chat, shows } = await open();
      await chat.sendMessage({ text: "Pay" });
      const stale = await open();
      for (const [input, problem] of [
        [{ amount: 900 }, "500"],
        [null, "an object"],
        [{ amount: "all" }, "number"],
      ] as const) {
        await approveWith(chat, "c", input);
        await until(() => [chat.status, cardOf(chat.messages)]).toMatchObject(["ready", asksAgain(problem)]);
      }
      const reloaded = await open();
      await sdk.validateUIMessages({ messages: reloaded.chat.messages });
      expect(cardOf(reloaded.chat.messages)).toMatchObject(asksAgain("number"));
      await reloaded.chat.resumeStream();
      expect(cardOf(reloaded.chat.messages)).toMatchObject(asksAgain("number"));

      await approveWith(chat, "c", { amount: 50 });
      await shows("ready", "Pay", "c: output-available", "Done.");
      await stale.answer("c");
      await stale.shows("ready", "Pay", "c: output-available", "Done.");
      expect(paid).toEqual([50]);
      for (const { messages } of [chat, stale.chat, await history()])
        expect(cardOf(messages)).toMatchObject({ input: { amount: 50 }, output: { paid: 50 } });
    });

    it("that does not fit loses no other answer of its step", async () => {
      const { pay, paid, asked } = payments();
      const calls = [...asked.calls, { name: "pay", callId: "d", input: { amount: 20 } }];
      const { chat, shows } = await site(sdk, [{ calls }, "Done."], { loop: { tools: [pay] } }).open();
      await chat.sendMessage({ text: "Pay" });
      await approveWith(chat, "d", { amount: 10 });
      await approveWith(chat, "c", { amount: 900 });
      await until(() => [chat.status, cardOf(chat.messages)]).toMatchObject(["ready", asksAgain("500")]);
      await approveWith(chat, "c", { amount: 50 });
      await shows("ready", "Pay", "c: output-available", "d: output-available", "Done.");
      expect(paid).toEqual([50, 10]);
    });

    it("is none if the page shows the model's input, which a hook has rewritten", async () => {
      const { pay, paid, asked } = payments();
      const hooks = { beforeTool: () => ({ input: { amount: 100 } }) };
      const { open, history, requests } = site(sdk, [asked, "Done."], { loop: { tools: [pay], managers: { hooks } } });
      const { chat, shows, answer } = await open();
      await chat.sendMessage({ text: "Pay" });
      await approveWith(chat, "c", { amount: 250 });
      await until(() => [chat.status, cardOf(chat.messages)]).toMatchObject([
        "ready",
        { ...asksAgain("replaced"), input: { amount: 100 } },
      ]);
      expect(paid).toEqual([]);
      await answer("c");
      await shows("ready", "Pay", "c: output-available", "Done.");
      expect([paid, cardOf((await history()).messages)?.input]).toEqual([[100], { amount: 100 }]);
      expect(JSON.stringify(requests.at(-1)?.messages)).not.toContain("The user changed");
    });

    it.each([false, true])("reaches a sub-agent's call (in the background: %s)", async (background) => {
      const { pay, paid, asked } = payments();
      const options = { client: scriptedClient([asked, "Paid."]), tools: [pay] };
      const clerk = agentTool({ name: "clerk", description: "Pays", background, options });
      const delegates = { calls: [{ name: "clerk", callId: "p", input: { task: "Pay" } }] };
      const { open, posts } = site(sdk, [delegates, ...(background ? ["Started."] : []), "Done."], {
        loop: { tools: [clerk] },
      });
      await (await open()).chat.sendMessage({ text: "Pay" });
      await until(async () => cardOf((await open()).chat.messages, "p/c")?.state).toBe("approval-requested");
      const { chat } = await open();
      await approveWith(chat, "p/c", { amount: 900 });
      await until(() => [chat.status, cardOf(chat.messages, "p/c")]).toMatchObject(["ready", asksAgain("amount")]);
      await approveWith(chat, "p/c", { amount: 50 });
      await until(() => [chat.status, outline(chat.messages).at(-1)]).toEqual(["ready", "Done."]);
      expect(cardOf(chat.messages, "p/c")).toMatchObject({ state: "output-available", input: { amount: 50 } });
      expect([paid, posts.length]).toEqual([[50], 3]);
    });
  });

  describe("a guardrail", () => {
    it("that blocks a message says so, leaves the reply before it alone, and lets the next through", async () => {
      const { open, stored, history } = site(sdk, ["A", "B"], { loop: { managers: { hooks: noBombs } } });
      const { chat, shows } = await open();
      for (const text of ["One", "Bomb"]) await chat.sendMessage({ text });
      await shows(BLOCKED, "One", "A", "Bomb", "(failed)");
      expect([await stored(), (await history()).error]).toEqual([["failed", "One", "A"], BLOCKED]);
      await chat.sendMessage({ text: "Two" });
      expect([chat.status, await stored()]).toEqual(["ready", ["idle", "One", "A", "Two", "B"]]);
    });

    it("that blocks a message behind an approval says so at once, and the call still waits", async () => {
      const { open, stored } = site(sdk, [{ calls: [call("refund")] }], { loop: { managers: { hooks: noBombs } } });
      const { chat } = await open();
      for (const text of ["Refund", "Bomb"]) await chat.sendMessage({ text });
      expect([chat.error?.message, await stored()]).toEqual([
        BLOCKED,
        ["waiting", "Refund", "refund: approval-requested"],
      ]);
    });

    it("shows no reply that it has blocked, and shows its own", async () => {
      const afterModel = vi.fn().mockReturnValueOnce({ block: "SECRET" });
      const beforeInput = vi.fn().mockReturnValueOnce(undefined).mockReturnValueOnce({ reply: "Nine to five." });
      const { open, stored } = site(sdk, ["Rude", "Hello."], {
        loop: { managers: { hooks: { afterModel, beforeInput } } },
      });
      const { chat, shows } = await open();
      await chat.sendMessage({ text: "One" });
      await shows(BLOCKED, "One", "(failed)");
      for (const text of ["Hours?", "Hi"]) await chat.sendMessage({ text });
      await shows("ready", "One", "(failed)", "Hours?", "Nine to five.", "Hi", "Hello.");
      expect(await stored()).toEqual(["idle", ...outline(chat.messages)]);
    });

    it("that drops steering does not disturb the reply", async () => {
      const { reply, end } = slow("Good ");
      const { open, host, stored } = site(sdk, [reply], { loop: { managers: { hooks: noBombs } } });
      const { chat, shows } = await open();
      void chat.sendMessage({ text: "Hi" });
      await shows("streaming", "Hi", "Good ");
      await host.send(SESSION, "Bomb", { mode: "steer" });
      end("Good day.");
      await shows("ready", "Hi", "Good day.");
      await until(stored).toEqual(["failed", "Hi", "Good day."]);
    });
  });

  it("shows a handoff as a call within one reply", async () => {
    const billing = handoff({
      name: "billing",
      description: "Bills",
      options: { client: scriptedClient(["Billing.", "Still me."]) },
    });
    const { open, history } = site(sdk, [{ calls: [call(billing.name, "h")] }], { loop: { tools: [billing] } });
    const { chat, shows } = await open();
    for (const text of ["One", "Two"]) await chat.sendMessage({ text });
    await shows("ready", "One", "h: output-available", "Billing.", "Two", "Still me.");
    expect(chat.messages).toMatchObject((await history()).messages);
  });

  describe("a background call", () => {
    const STARTED = ["Build", "c: output-available", "Building."];

    async function building(replies: Parameters<typeof site>[1]) {
      const result = deferred<unknown>();
      const tools = [tool({ name: "build", background: true, execute: () => result.promise })];
      const world = site(sdk, [{ calls: [call("build", "c")] }, "Building.", ...replies], { loop: { tools } });
      onTestFinished(() => result.resolve("Too late"));
      const page = await world.open();
      await page.chat.sendMessage({ text: "Build" });
      await page.shows("ready", ...STARTED);
      /** What a page does with `changes`, as in the manual. */
      async function listen() {
        const reader = (await world.fetch(`${CHAT}/changes`)).body?.getReader();
        onTestFinished(() => reader?.cancel());
        void (async () => {
          while ((await reader?.read())?.done === false) {
            const { messages, status } = await world.history();
            page.chat.messages = messages;
            if (status === "running") await page.chat.resumeStream();
          }
        })();
      }
      return { ...world, ...page, result, listen };
    }

    it.each([0, 2])("frees the page for %d messages, and its reply comes live and in the history", async (count) => {
      const { reply, end } = slow("It ");
      const { chat, shows, stored, history, result, listen, fetch } = await building([
        ...Array(count).fill("Hello."),
        reply,
      ]);
      const chatter = Array(count).fill(["Hi", "Hello."]).flat();
      for (let sent = 0; sent < count; sent++) await chat.sendMessage({ text: "Hi" });
      await until(stored).toEqual(["background", ...STARTED, ...chatter]);
      await until(async () => (await fetch(`${CHAT}/stream`)).status).toBe(204);
      expect(cardOf(chat.messages)?.output).toEqual({ background: true });
      await listen();
      result.resolve({ errors: 0 });
      await shows("streaming", ...STARTED, ...chatter, "It ");
      end("It passed.");
      await shows("ready", ...STARTED, ...chatter, "It passed.");
      await until(stored).toEqual(["idle", ...STARTED, ...chatter, "It passed."]);
      await until(() => chat.messages).toMatchObject((await history()).messages);
      expect(cardOf(chat.messages)?.output).toEqual({ errors: 0 });
    });

    it("outlasts a new answer to a later message, and a repeat of its own", async () => {
      const { chat, stored, result, post, posts } = await building(["A", "B", "It failed."]);
      await chat.sendMessage({ text: "Hi" });
      await until(async () => (await stored())[0]).toBe("background");
      await chat.regenerate();
      expect(await (await post(posts[0])).text()).toContain("Building.");
      result.reject(new Error("db.internal"));
      await until(stored).toEqual(["idle", "Build", "c: The call failed.", "Building.", "Hi", "B", "It failed."]);
    });

    it("is shown as interrupted after a stop, which marks no other reply", async () => {
      const { chat, stored, stop, host } = await building(["A"]);
      await chat.sendMessage({ text: "Hi" });
      await until(async () => (await readSession(host.store, SESSION))?.session.runs.length).toBe(3);
      await stop();
      await until(stored).toEqual([
        "stopped",
        "Build",
        "c: The call was interrupted before it finished.",
        "Building.",
        "Hi",
        "A",
      ]);
    });

    it("that the browser owes is answered from a reloaded page, after other messages", async () => {
      const tools = [tool({ name: "ask", background: true })];
      const { open, host, stored, posts } = site(sdk, [{ calls: [call("ask", "c")] }, "Asked.", "A", "Thanks."], {
        loop: { tools },
      });
      for (const text of ["Ask", "Hi"]) await host.result(SESSION, (await host.send(SESSION, text)).key);
      await until(async () => (await stored())[0]).toBe("waiting");
      const { chat, browserCalls } = await open();
      await chat.resumeStream();
      await until(() => [chat.status, outline(chat.messages).at(-1)]).toEqual(["ready", "Thanks."]);
      expect([browserCalls, posts.length]).toEqual([["ask"], 1]);
      expect(await stored()).toEqual(["idle", "Ask", "c: output-available", "Asked.", "Hi", "A", "Thanks."]);
    });
  });
});
