// What every host must do, whatever its store. Each test makes hosts on one empty store, as instances of a server would.
import { type ModelClient, ProviderError, readTranscript, type SessionStore, textOf, tool } from "steadyloop";
import { createHost, type Host, type HostEvent, type HostOptions } from "steadyloop/host";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { deferred, expectBalanced, failureOf, makeTool, never, outline } from "../support/harness.js";

const ID = "chat";

type MakeStore = () => SessionStore | Promise<SessionStore>;
type MakeHost = (options: HostOptions) => Host | Promise<Host>;

/** It answers by the user's last words, and a reply to "slow" stops in the middle until the test lets it go on. */
export function world(makeStore: MakeStore, makeHost: MakeHost = createHost) {
  const paid: string[] = [];
  const asked: string[] = [];
  const errors: unknown[] = [];
  const [halfway, goOn] = [deferred(), deferred()];
  const client: ModelClient = {
    model: "test",
    async generate({ messages }, { onDelta } = {}) {
      const last = messages.at(-1);
      const words = last?.role === "tool" ? "result" : textOf(last?.parts ?? []);
      asked.push(words);
      if (words === "fail" && asked.filter((one) => one === words).length === 1)
        throw new ProviderError("auth", "No key.");
      if (words === "pay")
        return { parts: [{ type: "tool_call", callId: "c1", name: "pay", input: {} }], finishReason: "tool_calls" };
      onDelta?.({ type: "text", text: "Re: " });
      if (words === "slow") {
        halfway.resolve();
        await goOn.promise;
      }
      onDelta?.({ type: "text", text: words });
      return { parts: [{ type: "text", text: `Re: ${words}` }], finishReason: "stop" };
    },
  };
  const tools = [makeTool("pay", (_, { context }) => `paid ${paid.push(String(context))}`, { needsApproval: true })];
  const made = Promise.resolve(makeStore());
  async function host(options: Partial<HostOptions> = {}): Promise<Host> {
    const setup = ({ data }) => ({ client, tools, config: { context: data } });
    const one = await makeHost({
      store: await made,
      setup,
      sweepMs: 50,
      onError: (error) => errors.push(error),
      ...options,
    });
    onTestFinished(() => {
      goOn.resolve();
      return one.close();
    });
    return one;
  }
  const said = async () => outline((await readTranscript(await made, ID)).messages);
  return { host, client, tools, said, paid, asked, errors, halfway: halfway.promise, goOn: goOn.resolve, store: made };
}

export async function readUntil(
  host: Host,
  isLast: (event: HostEvent) => boolean,
  after?: string,
): Promise<HostEvent[]> {
  const events: HostEvent[] = [];
  for await (const event of host.events(ID, { after })) if (events.push(event) && isLast(event)) break;
  return events;
}

const endOf = (key: string) => (event: HostEvent) => event.type === "run_end" && event.key === key;
const isDelta = ({ type }: HostEvent) => type === "text_delta";
const textIn = (events: HostEvent[]) => events.map((event) => (event.type === "text_delta" ? event.text : "")).join("");

export function hostConformance(makeStore: MakeStore, makeHost?: MakeHost): void {
  test("a message runs once for its key, whichever host takes it, and leaves nothing in the inbox", async () => {
    const { host, said, asked, store, errors } = world(makeStore, makeHost);
    const hosts = [await host(), await host()];
    await Promise.all(hosts.map((one) => one.send(ID, "one", { key: "a" })));
    expect((await hosts[1].result(ID, "a")).text).toBe("Re: one");
    await hosts[0].send(ID, "one", { key: "a" });
    const { key } = await hosts[1].send(ID, "two");
    await hosts[0].result(ID, key);
    expect((await hosts[0].result(ID, "a")).messages).toHaveLength(2);
    expect(await said()).toEqual(["user: one", "assistant: Re: one", "user: two", "assistant: Re: two"]);
    await expect.poll(async () => (await store).inbox?.list(ID)).toEqual([]);
    expect([asked, errors]).toEqual([["one", "two"], []]);
    expect((await failureOf(hosts[0].result(ID, "unknown"))).code).toBe("invalid_input");
  });

  test("an edit that does not fit asks again, and one that does runs exactly, whichever host takes it", async () => {
    const { host, client, errors } = world(makeStore, makeHost);
    const ran: unknown[] = [];
    const input = z.object({ amount: z.number().max(100).optional() });
    const pay = tool({ name: "pay", input, needsApproval: true, execute: (given) => ran.push(given) });
    const setup = () => ({ client, tools: [pay] });
    const [first, second] = [await host({ setup }), await host({ setup })];
    await first.result(ID, (await first.send(ID, "pay", { key: "pay" })).key);
    await second.answer(ID, { approvals: { c1: { input: { amount: 900 } } } });
    expect(await first.result(ID, "pay")).toMatchObject({
      waiting: [{ callId: "c1", problem: expect.stringContaining("amount") }],
    });
    await first.answer(ID, { approvals: { c1: { input: { amount: 50 } } } });
    expect((await second.result(ID, "pay")).status).toBe("completed");
    expect([ran, errors]).toEqual([[{ amount: 50 }], []]);
  });

  test("a background call holds no message up, runs once, and its result earns a later reply", async () => {
    const { host, client, errors, store } = world(makeStore, makeHost);
    const result = deferred<string>();
    const execute = vi.fn(() => result.promise);
    const setup = () => ({ client, tools: [tool({ name: "pay", background: true, execute })] });
    const [first, second] = [await host({ setup }), await host({ setup })];
    onTestFinished(() => result.resolve("Too late"));
    await first.send(ID, "pay", { key: "pay" });
    await readUntil(second, (event) => event.type === "turn_end" && event.turn === 2);
    expect((await second.result(ID, (await second.send(ID, "one")).key)).text).toBe("Re: one");
    result.resolve("Receipt 42");
    expect((await second.result(ID, "pay")).text).toContain("Receipt 42");
    const events = await readUntil(first, (event) => event.type === "run_end" && event.text.includes("Receipt 42"));
    expect(events.filter(({ type }) => type === "background_end")).toMatchObject([{ callId: "c1" }]);
    await expect.poll(async () => (await store).inbox?.list(ID)).toEqual([]);
    expect([execute.mock.calls.length, errors]).toEqual([1, []]);
  });

  test("messages wait in order during a run, and one that waits can be withdrawn", async () => {
    const { host, asked, halfway, goOn } = world(makeStore, makeHost);
    const [first, second] = [await host(), await host()];
    await first.send(ID, "slow", { key: "slow" });
    await halfway;
    for (const key of ["a", "b", "c"]) await second.send(ID, key, { key });
    expect([await second.withdraw(ID, "b"), await second.withdraw(ID, "slow")]).toEqual([true, false]);
    expect((await first.queued(ID)).map(({ key }) => key)).toEqual(["a", "c"]);
    goOn();
    await second.result(ID, "c");
    expect(asked).toEqual(["slow", "a", "c"]);
  });

  test("steering joins the run in flight, and with none it starts one", async () => {
    const { host, said, halfway, goOn, store } = world(makeStore, makeHost);
    const [first, second] = [await host(), await host()];
    await first.send(ID, "slow", { key: "slow", mode: "steer" });
    await halfway;
    await second.send(ID, "metric", { key: "steer", mode: "steer" });
    await expect.poll(async () => (await (await store).read(ID))?.records.join()).toContain('"type":"steer"');
    goOn();
    const run = await second.result(ID, "steer");
    expect([run.id, run.text]).toEqual([(await first.result(ID, "slow")).id, "Re: metric"]);
    await second.send(ID, "metric", { key: "steer", mode: "steer" });
    await second.result(ID, (await second.send(ID, "last")).key);
    expect((await said()).filter((line) => line === "user: metric")).toHaveLength(1);
  });

  test.each(["cancel", "interrupt"])("%s ends the run from another host, and the text so far stays", async (how) => {
    const { host, said, halfway } = world(makeStore, makeHost);
    const [first, second] = [await host(), await host()];
    await first.send(ID, "slow", { key: "slow" });
    await halfway;
    await second.send(ID, "queued", { key: "queued" });
    await (how === "cancel" ? second.cancel(ID) : second.send(ID, "urgent", { mode: "interrupt" }));
    expect((await failureOf(second.result(ID, "slow"))).code).toBe("cancelled");
    await second.result(ID, "queued");
    const urgent = how === "cancel" ? [] : ["user: urgent", "assistant: Re: urgent"];
    expect(await said()).toEqual(["user: slow", "assistant: Re: ", ...urgent, "user: queued", "assistant: Re: queued"]);
  });

  test("a cancel straight after a send ends that message's run", async () => {
    const one = await world(makeStore, makeHost).host();
    await one.send(ID, "slow", { key: "slow" });
    await one.cancel(ID);
    expect((await failureOf(one.result(ID, "slow"))).code).toBe("cancelled");
  });

  test("a queued message waits behind an approval, which any host can answer with the run's own data", async () => {
    const { host, paid, asked, store } = world(makeStore, makeHost);
    const first = await host();
    await first.send(ID, "pay", { key: "pay", data: "ada" });
    expect(await first.result(ID, "pay")).toMatchObject({ status: "paused", waiting: [{ callId: "c1" }] });
    await first.send(ID, "later", { key: "later", data: "bob" });
    await expect.poll(async () => (await store).inbox?.due()).toEqual([]);
    await first.close();
    const second = await host();
    expect((await failureOf(second.answer(ID, { approvals: { other: true } }))).code).toBe("invalid_input");
    await second.answer(ID, { approvals: { c1: true } });
    await second.answer(ID, { approvals: { c1: true } });
    expect((await second.result(ID, "pay")).text).toBe("Re: result");
    await second.result(ID, "later");
    expect([paid, asked]).toEqual([["ada"], ["pay", "result", "later"]]);
    expectBalanced(await readUntil(second, endOf("later")));
  });

  test("a cancel ends a paused run, readers hear of it, and its approval is refused", async () => {
    const { host, paid } = world(makeStore, makeHost);
    const one = await host();
    await one.result(ID, (await one.send(ID, "pay")).key);
    await one.cancel(ID);
    expectBalanced(await readUntil(one, (event) => event.type === "run_end" && event.status === "cancelled"));
    expect((await failureOf(one.answer(ID, { approvals: { c1: true } }))).message).toMatch(/was cancelled/);
    expect(paid).toEqual([]);
  });

  test("a reader joins in mid-reply, leaves, and goes on at another host with no gap and no repeat", async () => {
    const { host, halfway, goOn } = world(makeStore, makeHost);
    const [first, second] = [await host(), await host()];
    await first.send(ID, "slow", { key: "slow" });
    await halfway;
    const early = await readUntil(second, isDelta);
    expect(textIn(early)).toBe("Re: ");
    goOn();
    await first.result(ID, "slow");
    const late = await readUntil(first, endOf("slow"), early.at(-1)?.cursor);
    expect(textIn(late)).toBe("slow");
    expect([...early, ...late].filter((event) => !isDelta(event)).map(({ type }) => type)).toEqual([
      ...["run_start", "input", "turn_start", "response", "turn_end", "run_end"],
    ]);
  });

  test("from each cursor come exactly the events after it", async () => {
    const one = await world(makeStore, makeHost).host();
    await one.result(ID, (await one.send(ID, "pay")).key);
    await one.answer(ID, { approvals: { c1: true } });
    await one.send(ID, "last", { key: "last" });
    await one.result(ID, "last");
    const all = await readUntil(one, endOf("last"));
    for (const [index, { cursor }] of all.slice(0, -1).entries())
      expect(await readUntil(one, endOf("last"), cursor)).toEqual(all.slice(index + 1));
    const { lastRun, now } = await one.cursors(ID);
    expect((await readUntil(one, endOf("last"), lastRun))[0]).toMatchObject({ type: "run_start", key: "last" });
    expect(now).toBe(all.at(-1)?.cursor);
  });

  test("a failed run is not run again for its key, and retry and replaces go on from it", async () => {
    const { host, said } = world(makeStore, makeHost);
    const one = await host();
    const input = { id: "m1", role: "user", content: "fail" } as const;
    for (const _ of [1, 2]) {
      await one.send(ID, input, { key: "a" });
      expect((await failureOf(one.result(ID, "a"))).message).toMatch(/No key/);
    }
    expect((await one.result(ID, (await one.retry(ID)).key)).text).toBe("Re: fail");
    await one.result(ID, (await one.send(ID, { ...input, content: "edited" }, { replaces: "m1" })).key);
    expect(await said()).toEqual(["user: edited", "assistant: Re: edited"]);
    expect((await failureOf(one.send(ID, "x", { replaces: "gone" }))).code).toBe("invalid_input");
  });

  test("what a dead host left is taken up by itself, and a reader is told to drop the dead host's text", async () => {
    const { host, said, tools, store } = world(makeStore, makeHost);
    const real = await store;
    const writers: { close(): Promise<void> }[] = [];
    let isDead = false;
    const unlessDead =
      (work) =>
      (...given) =>
        isDead ? never() : work(...given);
    const open = async (id, options) => {
      const writer = await real.open(id, options);
      writers.push(writer);
      return { ...writer, append: unlessDead(writer.append.bind(writer)) };
    };
    const client: ModelClient = {
      model: "test",
      generate(_, { onDelta } = {}) {
        onDelta?.({ type: "text", text: "Other words" });
        return never();
      },
    };
    const inbox = { ...real.inbox, list: unlessDead(real.inbox.list), due: async () => [], channel: undefined };
    const setup = () => ({
      client,
      tools,
      managers: { retry: { firstTokenTimeoutMs: Infinity, idleTimeoutMs: Infinity } },
    });
    const dying = createHost({ store: { ...real, open: unlessDead(open), inbox }, setup });
    await dying.send(ID, "one", { key: "one" });
    await dying.send(ID, "two", { key: "two" });
    const early = await readUntil(dying, isDelta);
    isDead = true;
    for (const writer of writers) await writer.close();
    const late = await readUntil(await host(), endOf("two"), early.at(-1)?.cursor);
    expect([late[0]?.type, textIn(late)]).toEqual(["attempt_reset", "Re: oneRe: two"]);
    expectBalanced([...early, ...late]);
    expect(await said()).toEqual(["user: one", "assistant: Re: one", "user: two", "assistant: Re: two"]);
  });

  test.skipIf(makeHost)(
    "close stops a run at its turn boundary and ends the readers, and the next host goes on",
    async () => {
      const { host, client, said } = world(makeStore, makeHost);
      const [started, finish] = [deferred(), deferred()];
      const work = () => {
        started.resolve();
        return finish.promise;
      };
      const first = await host({ setup: () => ({ client, tools: [makeTool("pay", work)] }) });
      await first.send(ID, "pay", { key: "pay" });
      const reading = readUntil(first, () => false);
      const waiting = failureOf(first.result(ID, "pay"));
      await started.promise;
      const closing = first.close();
      expect((await failureOf(first.send(ID, "late"))).code).toBe("closed");
      finish.resolve();
      await closing;
      expect((await reading).at(-1)).toMatchObject({ type: "run_end", status: "paused", waiting: [] });
      expect([(await waiting).code, (await said()).length]).toEqual(["closed", 3]);
      expect((await (await host()).result(ID, "pay")).text).toBe("Re: result");
    },
  );
}
