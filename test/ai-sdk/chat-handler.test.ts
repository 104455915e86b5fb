import * as v7 from "ai";
import * as v6 from "ai-v6";
import { agentTool, ProviderError, textOf, tool } from "steadyloop";
import { scriptedClient } from "steadyloop/testing";
import { describe, expect, it, vi } from "vitest";
import { deferred } from "../support/harness.js";
import { call, input, outline, SESSION, site, slow, until } from "./chat-site.js";

const refused = () => new ProviderError("auth", "Bad key for db.internal");
const FAILED = "The model could not answer. Try again.";
const MOVED_ON = "The conversation has moved on. Reload it.";

describe.each([
  ["7", v7],
  ["6", v6 as unknown as typeof v7],
])("chatHandler with AI SDK %s", (_, sdk) => {
  it("streams a run, and has the same messages after a reload", async () => {
    const { open, history } = site(sdk, [{ reasoning: "Hm.", text: "One moment.", calls: [call("look")] }, "Done."]);
    const { chat, shows } = await open();
    await chat.sendMessage({ text: "Hi" });
    await shows("ready", "Hi", "Hm.", "One moment.", "look: output-available", "Done.");
    const { messages, ...rest } = await history();
    expect(chat.messages).toMatchObject(messages);
    expect(rest).toEqual({ status: "idle", queued: [] });
    await sdk.validateUIMessages({ messages });
  });

  it("goes on when the page leaves, and streams the rest to a page that resumes", async () => {
    const { reply, end } = slow("Good ");
    const { open, stored } = site(sdk, [{ calls: [call("look")] }, reply]);
    const first = await open();
    void first.chat.sendMessage({ text: "Hi" });
    await first.shows("streaming", "Hi", "look: output-available", "Good ");
    await first.chat.stop();
    expect(await stored()).toEqual(["running", "Hi", "look: output-available"]);

    const [second, late] = [await open(), await open()];
    void second.chat.resumeStream();
    await second.shows("streaming", "Hi", "look: output-available", "Good ");
    end("Good morning.");
    await second.shows("ready", "Hi", "look: output-available", "Good morning.");
    await late.chat.resumeStream();
    expect(late.chat.messages).toEqual(second.chat.messages);
  });

  it("stops a reply, and keeps the text so far", async () => {
    const { open, stop, stored, history } = site(sdk, [slow("Once upon").reply, "Fine."]);
    const { chat, shows } = await open();
    void chat.sendMessage({ text: "A story" });
    await shows("streaming", "A story", "Once upon");
    expect((await stop()).status).toBe(204);
    await shows("ready", "A story", "Once upon", "(stopped)");
    await until(stored).toEqual(["stopped", "A story", "Once upon", "(stopped)"]);
    expect(chat.messages).toMatchObject((await history()).messages);
    await chat.resumeStream();
    await chat.sendMessage({ text: "Enough" });
    await shows("ready", "A story", "Once upon", "(stopped)", "Enough", "Fine.");
    expect(await stored()).toEqual(["idle", ...outline(chat.messages)]);
  });

  it("shows a call that a stop cut short, as a reload does", async () => {
    const { open, stop, stored } = site(sdk, [{ calls: [call("hang")] }]);
    const { chat, shows } = await open();
    void chat.sendMessage({ text: "Go" });
    await shows("streaming", "Go", "hang: input-available");
    await stop();
    await shows("ready", "Go", "hang: The call was interrupted before it finished.", "(stopped)");
    expect(await stored()).toEqual(["stopped", ...outline(chat.messages)]);
  });

  it("marks the text of a failed attempt", async () => {
    const { reply, end } = slow("It is fi");
    const { open } = site(sdk, [reply, "It is wet."]);
    const { chat, shows } = await open();
    void chat.sendMessage({ text: "Hi" });
    await shows("streaming", "Hi", "It is fi");
    end(new ProviderError("network", "Reset"));
    await shows("ready", "Hi", "It is fi [interrupted]", "It is wet.");
  });

  it("regenerates and edits in place, also twice over", async () => {
    const { open, stored, requests } = site(sdk, ["A", "B", "B2", "B3", "C", "C2"]);
    const { chat, shows } = await open();
    await chat.sendMessage({ text: "One" });
    await chat.sendMessage({ text: "Two" });
    await chat.regenerate();
    await chat.regenerate({ messageId: chat.lastMessage?.id });
    await shows("ready", "One", "A", "Two", "B3");
    expect(await stored()).toEqual(["idle", "One", "A", "Two", "B3"]);
    const messageId = chat.messages[0]?.id;
    await chat.sendMessage({ text: "Uno", messageId });
    await chat.sendMessage({ text: "One", messageId });
    await shows("ready", "One", "C2");
    expect(await stored()).toEqual(["idle", "One", "C2"]);
    expect(requests.at(-1)?.messages.map(({ parts }) => textOf(parts))).toEqual(["One"]);
  });

  it.each([
    [undefined, ['- look {}: succeeded, with the result "Seen."']],
    [false, null],
  ])("with tellEffects %s, tells a regeneration %j, and the page nothing", async (tellEffects, lines) => {
    const { open, stored, requests } = site(sdk, [{ calls: [call("look")] }, "A", "B"], { handler: { tellEffects } });
    const { chat, shows } = await open();
    await chat.sendMessage({ text: "One" });
    await chat.regenerate();
    await shows("ready", "One", "B");
    expect(await stored()).toEqual(["idle", "One", "B"]);
    expect(textOf(requests.at(-1).messages[0].parts).match(/^- .*/gm)).toEqual(lines);
  });

  it("runs an older message anew when it is saved unchanged, and once if that request comes twice", async () => {
    const { open, stored, post, posts } = site(sdk, ["A", "B", "A2"]);
    const { chat, shows } = await open();
    for (const text of ["One", "Two"]) await chat.sendMessage({ text });
    await chat.sendMessage({ text: "One", messageId: chat.messages[0]?.id }, { body: { edit: true } });
    await shows("ready", "One", "A2");
    expect(await (await post(posts.at(-1))).text()).toContain('"delta":"A2"');
    expect(await stored()).toEqual(["idle", "One", "A2"]);
  });

  it("counts an approval from the moment that the host accepts it", async () => {
    const { open, host, setup, stored, refunded } = site(sdk, [{ calls: [call("refund")] }, "Paid.", "Welcome."]);
    await (await open()).chat.sendMessage({ text: "Refund" });
    const [options, resumed] = [setup.mock.results[0]?.value, deferred()];
    setup.mockImplementationOnce(() => resumed.promise.then(() => options));
    await host.answer(SESSION, { approvals: { refund: true } });
    expect(await stored()).toEqual(["running", "Refund", "refund: approval-responded"]);
    const [reloaded, other] = [await open(), await open()];
    void reloaded.chat.resumeStream();
    await reloaded.shows("streaming", "Refund", "refund: input-available");
    void other.chat.sendMessage({ text: "Thanks" });
    await until(() => host.queued(SESSION)).toMatchObject([{ mode: "queue" }]);
    resumed.resolve();
    await reloaded.shows("ready", "Refund", "refund: output-available", "Paid.");
    await until(stored).toEqual(["idle", "Refund", "refund: output-available", "Paid.", "Thanks", "Welcome."]);
    expect(refunded).toHaveBeenCalledOnce();
  });

  it("runs a repeated message, edit, regenerate or approval once, and answers it again", async () => {
    const replies = ["A", "B", "C", { calls: [call("refund")] }, "Paid."];
    const { open, post, posts, requests, refunded, stored } = site(sdk, replies);
    const { chat, shows, answer } = await open();
    const repeated = async (index = -1) => (await post(posts.at(index))).text();
    await chat.sendMessage({ text: "One" });
    expect(await repeated()).toContain('"delta":"A"');
    await chat.sendMessage({ text: "Uno", messageId: chat.messages[0]?.id });
    expect(await repeated()).toContain('"delta":"B"');
    await chat.regenerate({ messageId: chat.lastMessage?.id });
    expect(await repeated()).toContain('"delta":"C"');
    await chat.sendMessage({ text: "Refund" });
    await answer("refund");
    await shows("ready", "Uno", "C", "Refund", "refund: output-available", "Paid.");
    expect(await repeated()).toContain('"delta":"Paid."');
    expect(await repeated(0)).toContain('"delta":"A"');
    expect([requests.length, refunded.mock.calls.length]).toEqual([5, 1]);
    expect(await stored()).toEqual(["idle", ...outline(chat.messages)]);
  });

  it("gives sendMessage() the answer that the network lost", async () => {
    const { open, requests, refunded } = site(sdk, [{ calls: [call("refund")] }, "Paid."]);
    const { chat, shows, answer, network } = await open();
    network.losesResponse = true;
    await chat.sendMessage({ text: "Refund" });
    await shows("Failed to fetch", "Refund");
    await chat.sendMessage();
    network.losesResponse = true;
    await answer("refund");
    await shows("Failed to fetch", "Refund", "refund: approval-responded");
    await chat.sendMessage();
    await shows("ready", "Refund", "refund: output-available", "Paid.");
    expect([requests.length, refunded.mock.calls.length]).toEqual([2, 1]);
  });

  it("tells a failure after a reload too, and retries without repeating a tool", async () => {
    const { open, history, stored, looked } = site(sdk, [{ calls: [call("look")] }, refused(), refused(), "Done."]);
    const first = await open();
    await first.chat.sendMessage({ text: "Hi" });
    await first.shows(FAILED, "Hi", "look: output-available", "(failed)");
    expect(await history()).toMatchObject({ status: "failed", error: FAILED });
    const { chat, shows } = await open();
    await shows("ready", "Hi", "look: output-available", "(failed)");
    await chat.sendMessage();
    await shows(FAILED, "Hi", "look: output-available", "(failed)");
    await chat.sendMessage();
    await shows("ready", "Hi", "look: output-available", "Done.");
    expect(await stored()).toEqual(["idle", ...outline(chat.messages)]);
    expect(looked).toHaveBeenCalledOnce();
    await first.chat.sendMessage();
    await first.shows("ready", "Hi", "look: output-available", "Done.");
  });

  it("regenerates after a failure that left no reply", async () => {
    const { open, stored } = site(sdk, [refused(), "Hello."]);
    await (await open()).chat.sendMessage({ text: "Hi" });
    expect(await stored()).toEqual(["failed", "Hi", "(failed)"]);
    const { chat, shows } = await open();
    await chat.regenerate();
    await shows("ready", "Hi", "Hello.");
    expect(await stored()).toEqual(["idle", "Hi", "Hello."]);
  });

  it("takes approvals, denials and a browser's results, after a reload as well", async () => {
    const calls = [call("refund", "yes"), call("refund", "no"), call("camera")];
    const { open, stored, refunded } = site(sdk, [{ calls }, { calls: [call("locate")] }, "Done."]);
    await (await open()).chat.sendMessage({ text: "Go" });
    const asked = ["Go", "yes: approval-requested", "no: approval-requested", "camera: approval-requested"];
    expect(await stored()).toEqual(["waiting", ...asked]);
    const { chat, shows, answer, browserCalls } = await open();
    await chat.resumeStream();
    await shows("ready", ...asked);
    await Promise.all([answer("yes"), answer("no", false), answer("camera")]);
    const done = ["yes: output-available", "no: output-denied", "camera: output-available", "locate: output-available"];
    await shows("ready", "Go", ...done, "Done.");
    expect(await stored()).toEqual(["idle", "Go", ...done, "Done."]);
    await chat.resumeStream();
    await shows("ready", "Go", ...done, "Done.");
    expect([browserCalls, refunded.mock.calls.length]).toEqual([["camera", "locate"], 1]);
  });

  it("shows a second tab what came of the first tab's answer", async () => {
    const { open, refunded } = site(sdk, [{ calls: [call("refund")] }, "Paid."]);
    const first = await open();
    await first.chat.sendMessage({ text: "Refund" });
    const second = await open();
    for (const [page, approved] of [
      [first, true],
      [second, false],
    ] as const) {
      await page.answer("refund", approved);
      await page.shows("ready", "Refund", "refund: output-available", "Paid.");
    }
    expect(refunded).toHaveBeenCalledOnce();
  });

  it("cancels a waiting call for a new message, and says so", async () => {
    const { open, stored, refunded } = site(sdk, [{ text: "Sure?", calls: [call("refund")] }, "As you like."]);
    const { chat } = await open();
    await chat.sendMessage({ text: "Refund" });
    const stale = await open();
    await chat.sendMessage({ text: "Never mind" });
    const cancelled = ["Refund", "Sure?", "refund: The call was cancelled, and did not run.", "(stopped)"];
    expect(await stored()).toEqual(["idle", ...cancelled, "Never mind", "As you like."]);
    await stale.answer("refund");
    await until(() => stale.chat.error?.message).toBe("That call was cancelled. Reload the conversation.");
    expect(refunded).not.toHaveBeenCalled();
  });

  it("queues a message behind a run, and lists it meanwhile", async () => {
    const { reply, end } = slow("First");
    const { open, history } = site(sdk, [reply, "Second."]);
    const first = await open();
    void first.chat.sendMessage({ text: "One" });
    await first.shows("streaming", "One", "First");
    const { chat, shows } = await open();
    void chat.sendMessage({ text: "Two" });
    await until(async () => outline((await history()).queued)).toEqual(["Two"]);
    end("First.");
    await shows("ready", "One", "Two", "Second.");
    await first.shows("ready", "One", "First.");
  });

  it("ends the stream of a queued message that must wait for an approval, or is withdrawn", async () => {
    const { reply, end } = slow("Hm");
    const { open, host, history } = site(sdk, [reply]);
    const [first, second, third] = [await open(), await open(), await open()];
    const report = vi.spyOn(console, "error").mockImplementation(() => {});
    void first.chat.sendMessage({ text: "One" });
    await first.shows("streaming", "One", "Hm");
    void second.chat.sendMessage({ text: "Two" });
    await until(() => host.queued(SESSION)).toHaveLength(1);
    await host.withdraw(SESSION, (await host.queued(SESSION))[0]?.key ?? "");
    await second.shows("This message was taken out of the queue.", "Two");
    void third.chat.sendMessage({ text: "Three" });
    await until(() => host.queued(SESSION)).toHaveLength(1);
    end({ text: "Hm", calls: [call("refund")] });
    await until(() => third.chat.error?.message).toMatch(/queued behind a call/);
    await third.chat.sendMessage();
    expect(third.chat.error?.message).toMatch(/queued behind a call/);
    expect(await history()).toMatchObject({ status: "waiting", queued: [{ parts: [{ text: "Three" }] }] });
    await host.withdraw(SESSION, (await host.queued(SESSION))[0]?.key ?? "");
    expect(report).not.toHaveBeenCalled();
  });

  it("takes an approval for a sub-agent's call", async () => {
    const paid = vi.fn(() => "Paid.");
    const pay = tool({ name: "pay", description: "Pay", input, needsApproval: true, execute: paid });
    const client = scriptedClient([{ calls: [call("pay")] }, "I paid."]);
    const clerk = agentTool({ name: "clerk", description: "Pays", options: { client, tools: [pay] } });
    const ask = { calls: [{ name: "clerk", callId: "clerk", input: { task: "Pay" } }] };
    const { open } = site(sdk, [ask, "Done."], { loop: { tools: [clerk] } });
    const { chat, shows, answer } = await open();
    await chat.sendMessage({ text: "Go" });
    await shows("ready", "Go", "clerk: output-available", "clerk/pay: approval-requested");
    await answer("clerk/pay");
    await shows("ready", "Go", "clerk: output-available", "clerk/pay: output-available", "Done.");
    expect(paid).toHaveBeenCalledOnce();
  });

  it("refuses an out-of-date page that would drop later messages by sending its own again", async () => {
    const { open, stored } = site(sdk, ["A", "B"]);
    const stale = await open();
    stale.network.losesResponse = true;
    await stale.chat.sendMessage({ text: "One" });
    await (await open()).chat.sendMessage({ text: "Two" });
    await stale.chat.sendMessage();
    await stale.shows(MOVED_ON, "One");
    expect(await stored()).toEqual(["idle", "One", "A", "Two", "B"]);
  });
});
