import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { agentTool, BareLoop, forkSession, LoopMachine, type Run } from "steadyloop";
import { attachFile, type FileToolsOptions, fileStore, fileTools } from "steadyloop/node";
import { replaySession } from "steadyloop/testing";
import { describe, expect, it } from "vitest";
import { makeClient, makeLoop, resultsIn, textIn } from "../../support/harness.js";
import { makeProject } from "./project.js";

const read = (more = {}) => ({ name: "read_file", input: { path: "a", ...more } });
const write = (content = "model\n", path = "a") => ({ name: "write_file", input: { path, content } });
const edit = (old_text: string, new_text: string, more = {}) => ({
  name: "edit_file",
  input: { path: "a", old_text, new_text, ...more },
});
const STALE = expect.stringContaining("has changed since you last saw it");
const waitingIn = (run: Run) => (run.status === "paused" ? run.waiting : []);

/** Each step opens the session anew, with new tools, so only the journal can carry anything from one to the next. */
function makeSession(files: Record<string, string>, options: Partial<FileToolsOptions> = {}) {
  const project = makeProject(files);
  const store = fileStore(join(project.outside, "sessions"));
  const tools = () => fileTools({ root: project.root, ...options });
  async function opened<T>(script: Parameters<typeof makeClient>[0], work: (loop: BareLoop) => Promise<T>, id = "s") {
    const loop = await BareLoop.open({ store, sessionId: id, client: makeClient(script), tools: tools() });
    return work(loop).finally(() => loop.close());
  }
  const lastResults = (loop: BareLoop) => resultsIn(loop.conversation.slice(-2)).map(({ content }) => textIn(content));
  type Call = { name: string; input: { path: string } };
  const turnIn = (id: string, ...calls: Call[]) =>
    opened([{ calls }, "Done."], (loop) => loop.run("Go.").then(() => lastResults(loop)), id);
  return {
    ...project,
    store,
    tools,
    opened,
    turnIn,
    turn: (...calls: Call[]) => turnIn("s", ...calls),
    ask: (...calls: Call[]) => opened([{ calls }], async (loop) => waitingIn(await loop.run("Go."))),
    approve: (waiting: readonly { callId: string }[]) =>
      opened(["Done."], async (loop) => {
        await loop.resume({ approvals: Object.fromEntries(waiting.map(({ callId }) => [callId, true])) });
        return lastResults(loop);
      }),
    text: (path = "a") => String(project.bytes(path)),
  };
}

describe("a file that changed after the model read it", () => {
  async function changed() {
    const session = makeSession({ a: "one\ntwo\n" });
    await session.turn(read());
    session.put("a", "one\nhand\n");
    return session;
  }

  it("is not replaced until it is read again", async () => {
    const { turn, text } = await changed();
    expect([await turn(write()), await turn(write()), text()]).toEqual([[STALE], [STALE], "one\nhand\n"]);
    await turn(read());
    expect([await turn(write()), text()]).toEqual([["Replaced a."], "model\n"]);
  });

  it("is not replaced by a call that was written before the new read came back", async () => {
    const { turn } = await changed();
    expect(await turn(read(), write())).toEqual(["one\nhand\n", STALE]);
  });

  it("can be edited, which keeps the change and does not count as seeing it", async () => {
    const { turn, text } = await changed();
    expect([await turn(edit("one", "1")), await turn(write()), text()]).toEqual([
      ["Edited a at line 1."],
      [STALE],
      "1\nhand\n",
    ]);
  });

  it("counts as read again only once every page is", async () => {
    const { turn } = await changed();
    await turn(read({ start_line: 2 }));
    await turn(read({ end_line: 1 }));
    expect(await turn(write())).toEqual([expect.stringContaining("Read the rest of it, from start_line 2")]);
    await turn(read({ start_line: 2 }));
    expect(await turn(write())).toEqual(["Replaced a."]);
  });

  it("is kept after a compaction has dropped the read, and in a snapshot", async () => {
    const { root, put } = makeProject({ a: "one\n" });
    const tools = fileTools({ root });
    const { loop } = makeLoop([{ calls: [read()] }, "Read."], { tools });
    await loop.run("Go.");
    const machine = LoopMachine.fromJSON(JSON.stringify(await loop.intoMachine()));
    machine.apply({
      type: "compact",
      messages: [{ id: "summary", role: "user", parts: [{ type: "text", text: "We read." }] }],
    });
    put("a", "hand\n");
    const next = makeLoop([{ calls: [write()] }, "Done."], { tools, machine }).loop;
    await next.run("Write.");
    expect(resultsIn(next.conversation).map(({ content }) => textIn(content))).toEqual([STALE]);
  });

  it("is kept by a fork, and after a rewind, to before the model read the change", async () => {
    const { store, turn, turnIn, opened } = await changed();
    await turn(read());
    expect(await turnIn(await forkSession(store, "s", { turn: 2 }), write())).toEqual([STALE]);
    await opened([], async (loop) => loop.rewindHistoryTo(4));
    expect(await turn(write())).toEqual([STALE]);
  });

  it("is kept when a sub-agent made the change", async () => {
    const { tools, text } = makeSession({ a: "one\n" });
    const client = makeClient([{ calls: [write("helper\n")] }, "Written."]);
    const helper = agentTool({ name: "helper", description: "Helps.", options: { client, tools: tools() } });
    const script = [[read()], [{ name: "helper", input: { task: "Write." } }], [write()]].map((calls) => ({ calls }));
    const { loop } = makeLoop([...script, "Done."], { tools: [...tools(), helper] });
    await loop.run("Go.");
    expect([textIn(resultsIn(loop.conversation)[2]?.content ?? []), text()]).toEqual([STALE, "helper\n"]);
  });
});

describe("after a rewind to before the session saw a file", () => {
  it("one that only the session has changed is replaced", async () => {
    const { turn, opened } = makeSession({ a: "one\n" });
    await turn(read());
    await turn(write("v1\n"));
    await opened([], async (loop) => loop.rewindHistoryTo(0));
    expect(await turn(write())).toEqual(["Replaced a."]);
  });

  it.each([
    ["read", [[read()], [write("v1\n")]]],
    ["only written", [[write("v1\n")]]],
  ])("one that was %s is kept if it has changed, and replaced if it is restored", async (_, turns) => {
    const { turn, opened, put } = makeSession({ a: "one\n" });
    const rewind = () => opened([], async (loop) => loop.rewindHistoryTo(0));
    for (const calls of turns) await turn(...calls);
    put("a", "v1\nhand\n");
    await rewind();
    expect(await turn(write())).toEqual([STALE]);
    await rewind();
    expect(await turn(write())).toEqual([STALE]);
    put("a", "one\n");
    expect(await turn(write())).toEqual(["Replaced a."]);
    put("a", "hand\n");
    await rewind();
    await turn(read());
    expect(await turn(write())).toEqual(["Replaced a."]);
  });
});

describe("an attached file", () => {
  it.each(["run", "append"] as const)("counts as read, through %s, until a rewind takes it back", async (way) => {
    const { root, opened, turn, put } = makeSession({ a: "one\n" });
    const attach = () =>
      opened(["Seen."], async (loop) => {
        const place = loop.conversation.length;
        await loop[way]({ role: "user", parts: [await attachFile({ root }, "a")] });
        return place;
      });
    await attach();
    put("a", "hand\n");
    expect(await turn(write())).toEqual([STALE]);
    const place = await attach();
    await opened([], async (loop) => loop.rewindHistoryTo(place));
    expect(await turn(write())).toEqual([STALE]);
    await attach();
    expect(await turn(write())).toEqual(["Replaced a."]);
  });

  it("is not replaced until the pages that were not attached are read", async () => {
    const { root, opened, turn } = makeSession({ a: "x\n".repeat(2_001) });
    await opened(["Seen."], async (loop) => loop.run([await attachFile({ root }, "a")]));
    expect(await turn(write())).toEqual([expect.stringContaining("from start_line 2001")]);
    await turn(read({ start_line: 2_001 }));
    expect(await turn(write())).toEqual(["Replaced a."]);
  });
});

describe("write_file", () => {
  it("replaces a file that was never read, or that only the model has changed, and guards it from then on", async () => {
    const { turn, put } = makeSession({ a: "one\n" });
    expect(await turn(write("x\n"), edit("x", "y"), write("z\n"))).not.toContainEqual(STALE);
    expect(await turn(write())).toEqual(["Replaced a."]);
    put("a", "hand\n");
    expect(await turn(write())).toEqual([STALE]);
  });

  it("goes on where nothing would be lost", async () => {
    const { turn, put, at } = makeSession({ a: "one\n" });
    await turn(read());
    rmSync(at("a"));
    expect([await turn(write("one\n")), await turn(write("two\n"))]).toEqual([["Created a."], ["Replaced a."]]);
    put("a", "model\n");
    expect(await turn(write())).toEqual([expect.stringContaining("already has this text")]);
  });
});

describe("while an approval waits", () => {
  const asking = (files: Record<string, string>) => makeSession(files, { needsApproval: true });
  const NOT_APPROVED = expect.stringContaining("other than what was approved");

  it.each([{ a: "one\n" }, {}])("a change to a file that was never read is kept (%j)", async (files) => {
    const { ask, approve, put, text, turn } = asking(files);
    const waiting = await ask(write("b\n", "b"), write());
    put("a", "hand\n");
    expect([await approve(waiting), text()]).toEqual([["Created b.", STALE], "hand\n"]);
    expect(await turn(write()), "nobody is asked about the same call again").toEqual([STALE]);
  });

  it("an edit goes on beside a change, and a write behind it does not", async () => {
    const { ask, approve, put, text } = asking({ a: "one\ntwo\n" });
    const waiting = await ask(edit("one", "1"), write());
    put("a", "one\nhand\n");
    expect([await approve(waiting), text()]).toEqual([["Edited a at line 1.", STALE], "1\nhand\n"]);
  });

  it("the model's own earlier calls are no change", async () => {
    const { ask, approve, text } = asking({ a: "one\n" });
    expect([await approve(await ask(edit("one", "1"), write())), text()]).toEqual([
      ["Edited a at line 1.", "Replaced a."],
      "model\n",
    ]);
  });

  it("replace_all does not reach a match that nobody was shown", async () => {
    const { ask, approve, put, text } = asking({ a: "x x" });
    const waiting = await ask(edit("x", "y", { replace_all: true }));
    put("a", "x x x");
    expect([await approve(waiting), text()]).toEqual([[NOT_APPROVED], "x x x"]);
  });

  it("a path that comes to lead to another file is not written", async () => {
    const { ask, approve, at, text } = asking({ b: "other\n" });
    const waiting = await ask(write());
    symlinkSync("b", at("a"));
    expect([await approve(waiting), text("b")]).toEqual([[NOT_APPROVED], "other\n"]);
  });
});

describe("an edit that cannot match", () => {
  it.each([
    ["needsApproval", { needsApproval: true }, []],
    ["a hook", {}, [{ beforeTool: () => ({ ask: true }) }]],
  ])("goes back to the model with no question from %s", async (_, options, hooks) => {
    const { root } = makeProject({ a: "one\n" });
    const script = [{ calls: [edit("absent", "x"), edit("one", "x", { path: "../a" })] }, "Done."];
    const { loop, events } = makeLoop(script, { tools: fileTools({ root, ...options }), managers: { hooks } });
    expect((await loop.run("Go.")).status).toBe("completed");
    expect(resultsIn(loop.conversation).map(({ content }) => textIn(content))).toEqual([
      expect.stringContaining("does not have old_text"),
      expect.stringContaining("outside the project"),
    ]);
    expect(events.filter(({ type }) => type === "gate")).toEqual([]);
  });

  it("replays with no difference, whatever the files hold by then", async () => {
    const { store, tools, turn, ask, approve, put } = makeSession({ a: "one\n" }, { needsApproval: true });
    await turn(edit("later", "x"));
    await approve(await ask(edit("one", "1")));
    put("a", "later\n");
    expect((await replaySession(store, "s", { tools: tools() })).differences).toEqual([]);
  });

  it("is asked about once an earlier call has made it fit", async () => {
    const { root, bytes } = makeProject({ a: "one" });
    const script = [{ calls: [edit("one", "two"), edit("two", "three")] }, "Done."];
    const { loop } = makeLoop(script, { tools: fileTools({ root, needsApproval: true }) });
    const asked: number[] = [];
    for (let run = await loop.run("Go."); run.status === "paused"; ) {
      asked.push(run.waiting.length);
      run = await loop.resume({ approvals: { [run.waiting[0]?.callId ?? ""]: true } });
    }
    expect([asked, String(bytes("a"))]).toEqual([[1, 1], "three"]);
  });
});
