// Sessions that release 0.1.0 wrote and left open. Each must read as it did then, and go on to its end.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ConstrainedProfile, LoopMachine, readSession, summarizingCompactor, type ToolContext } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { describe, expect, test } from "vitest";
import { calls, says, sent as sentTo } from "../cli/replies.js";
import { workspace } from "../cli/workspace.js";
import { call, longText, toolsWith, total } from "../fixtures/release/agent.mjs";
import { scratchDirectory } from "../memory/processes.js";
import { makeClient, makeLoop, outline, resultsIn, type Script, sent, textIn } from "../support/harness.js";
import { mockServer } from "../support/mock-server.js";
import { openLoop, type StoredOptions } from "./stored.js";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const SESSIONS = here("../fixtures/release/sessions");
const sample = (name: string) => readFileSync(join(SESSIONS, name), "utf8");
const ids = readdirSync(SESSIONS).flatMap((name) => /^(.*)\.jsonl$/.exec(name)?.[1] ?? []);

function copyOfSamples() {
  const directory = scratchDirectory();
  cpSync(SESSIONS, directory, { recursive: true });
  return { directory, store: fileStore(directory) };
}

function watchedTools() {
  const [effects, keys]: string[][] = [[], []];
  const tools = toolsWith((name: string, { to }: { to: string }, { idempotencyKey }: ToolContext) => {
    effects.push(`${name} ${to}`);
    keys.push(idempotencyKey);
  });
  return { tools, effects, keys };
}

test("the store lists every sample", async () => {
  expect(ids).toHaveLength(9);
  expect((await copyOfSamples().store.list()).map(({ id }) => id).sort()).toEqual(ids.toSorted());
});

test.each(ids)("%s reads as the release read it", async (id) => {
  const view = JSON.parse(sample(`${id}.view.json`));
  expect(await readSession(copyOfSamples().store, id)).toMatchObject({ ...view, warnings: [] });
  const { conversation, session, state, waiting } = LoopMachine.fromJSON(sample(`${id}.snapshot.json`));
  expect({ conversation, session, state, waiting }).toMatchObject(view);
});

describe.each(["journal", "snapshot"])("from its %s", (form) => {
  async function open(sessionId: string, script: Script, more: StoredOptions = {}) {
    const watched = watchedTools();
    const options = { tools: watched.tools, ...more };
    if (form === "journal")
      return { ...watched, ...(await openLoop(copyOfSamples().store, script, { ...options, sessionId })) };
    const machine = LoopMachine.fromJSON(sample(`${sessionId}.snapshot.json`));
    return { ...watched, ...makeLoop(script, { ...options, machine, profile: ConstrainedProfile }) };
  }

  test("two paused sub-agents take their answers, and repeat nothing", async () => {
    const { loop, effects } = await open("sub-agent-v1", ["Settled."]);
    const approvals = { "first/pay_ann": true, "first/pay_bob": false, "second/pay_cy": true, "second/pay_di": true };
    expect(outline((await loop.resume({ approvals })).messages).slice(-2)).toEqual([
      "tool: booked ann, paid ann, failed | paid cy, paid di",
      "assistant: Settled.",
    ]);
    expect(effects.sort()).toEqual(["pay ann", "pay cy", "pay di"]);
  });

  test("sub-agents keep the answers that they had been given", async () => {
    const { loop, effects } = await open("half-answered-v1", ["Settled."]);
    const run = await loop.resume({ approvals: { "first/pay_ann": true, "second/pay_di": false } });
    expect(outline(run.messages).slice(-2)).toEqual([
      "tool: booked ann, paid ann, paid bob | paid cy, failed",
      "assistant: Settled.",
    ]);
    expect(effects).toEqual(["pay ann", "pay bob"]);
  });

  test("a crash in mid-call repeats only the idempotent call, with the key that it had", async () => {
    const { loop, effects, keys } = await open("crash-v1", ["Invited."]);
    expect(outline((await loop.resume()).messages).slice(-2)).toEqual([
      expect.stringMatching(/^tool: booked ann \| mailed ann \| .*unknown.* \| booked bob$/),
      "assistant: Invited.",
    ]);
    expect(effects).toEqual(["mail ann", "book bob"]);
    expect(keys[0]).toBe(JSON.parse(sample("crash-v1.key.json")));
  });

  test("a crash inside a sub-agent repeats no call", async () => {
    const { loop, effects } = await open("crash-in-sub-agent-v1", ["Booked."]);
    const { messages } = await loop.resume();
    expect(outline(messages).slice(-2)).toEqual(["tool: booked ann, failed, booked cy", "assistant: Booked."]);
    expect(effects).toEqual(["book cy"]);
  });

  test("steering stays in its place, and is still part of the task", async () => {
    const tasks: string[][] = [];
    const managers = {
      contributors: [({ task }) => void tasks.push(outline(task))],
    } satisfies StoredOptions["managers"];
    const { loop, client } = await open("steering-v1", ["Paid."], { managers });
    expect((await loop.resume({ approvals: { pay_bob: true } })).text).toBe("Paid.");
    expect(outline(sent(client.requests[0]))).toEqual([
      "user: Book and pay Ann.",
      "assistant: book()",
      "tool: booked ann",
      "user: Pay Bob, not Ann.",
      "assistant: pay()",
      "tool: paid bob",
    ]);
    expect(tasks).toEqual([["user: Book and pay Ann.", "user: Pay Bob, not Ann."]]);
  });

  test("a typed answer that was being corrected still needs its schema, and is corrected once", async () => {
    const { loop, client } = await open("correction-v1", ['{"euros":42}']);
    await expect(loop.resume()).rejects.toMatchObject({ code: "invalid_input" });
    expect(await loop.resume({ output: total })).toMatchObject({ output: { euros: 42 }, turns: 2 });
    expect(outline(sent(client.requests[0]))).toEqual([
      "user: What do I owe?",
      'assistant: {"euros":"many"}',
      expect.stringContaining("required form"),
    ]);
  });

  test("the next compaction adds to the old note", async () => {
    const { loop } = await open("note-v1", ["Paid."]);
    expect((await loop.resume({ approvals: { pay_ann: true } })).text).toBe("Paid.");
    await loop.compact({ targetTokens: 150 });
    const notes = outline(loop.conversation).filter((line) => line.includes("were removed"));
    expect(notes).toEqual([expect.stringContaining("book ×3")]);
  });

  test("the next summary takes in the old one", async () => {
    const writer = makeClient(() => "All is booked and paid.");
    const managers = { context: { compactor: summarizingCompactor({ client: writer }) } };
    const { loop } = await open("summary-v1", ["Paid."], { managers });
    expect((await loop.resume({ approvals: { pay_ann: true } })).text).toBe("Paid.");
    await loop.compact({ targetTokens: 300 });
    expect(JSON.stringify(writer.requests)).toContain("the code K7");
    const summaries = outline(loop.conversation).filter((line) => line.includes("summary"));
    expect(summaries).toEqual([expect.stringContaining("All is booked and paid.")]);
  });
});

test("answers that were stored, and had not reached their sub-agents at a crash, still hold", async () => {
  const { directory, store } = copyOfSamples();
  const lines = sample("half-answered-v1.jsonl").split("\n");
  const kept = lines.slice(0, lines.findLastIndex((line) => line.includes('"agent_answers"')) + 1);
  writeFileSync(join(directory, "half-answered-v1.jsonl"), kept.join("\n"));
  const { tools, effects } = watchedTools();
  const { loop } = await openLoop(store, ["Settled."], { tools, sessionId: "half-answered-v1" });
  expect(await loop.resume()).toMatchObject({ waiting: [{ callId: "first/pay_ann" }, { callId: "second/pay_di" }] });
  expect((await loop.resume({ approvals: { "first/pay_ann": true, "second/pay_di": false } })).text).toBe("Settled.");
  expect(effects).toEqual(["pay cy", "pay ann", "pay bob"]);
});

test("the rest of a cut output can still be read", async () => {
  const script = [{ calls: [call("read_cut_output", "rest", { cut: "read_map", offset: 15_000 })] }, "Read."];
  const options = { tools: watchedTools().tools, sessionId: "cut-output-v1" };
  const { loop } = await openLoop(copyOfSamples().store, script, options);
  const { messages } = await loop.resume({ approvals: { pay_ann: true } });
  expect(textIn(resultsIn(messages).at(-1)?.content ?? [])).toBe(longText("map").slice(15_000));
});

test("the command resumes its session from another folder, with the model and project of its setup", async () => {
  const server = await mockServer(calls(["read_file", { path: "notes.txt" }]), says("Written."));
  const { run, read, home, project, sessions } = workspace([process.execPath, here("../../dist/cli/main.js")]);
  const [journal, setup] = ["session-v1.jsonl", "setup-v1.json"].map((name) => here(`../fixtures/release/cli/${name}`));
  const { id } = JSON.parse(readFileSync(journal, "utf8").split("\n")[0]);
  cpSync(journal, join(sessions, `${id}.jsonl`));
  const moved = readFileSync(setup, "utf8")
    .replace('"/path/to/project"', JSON.stringify(project))
    .replace("http://127.0.0.1:8080/v1", server.baseURL);
  writeFileSync(join(sessions, `${id}.setup.json`), moved);

  expect(await run(["resume", id, "--approve", "call_1"], { cwd: home })).toMatchObject({
    code: 0,
    stdout: "Written.\n",
  });
  expect(read("notes.txt")).toBe("Buy milk.\n");
  expect(server.requests[0]?.body.model).toBe("test-model");
  expect(sentTo(server).at(-1)?.content).toContain("Buy milk.");
});
