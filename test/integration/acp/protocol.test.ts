import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { BareLoop, summarizingCompactor } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { scriptedClient } from "steadyloop/testing";
import { describe, expect, it } from "vitest";
import { calls, held, modelFlags, says, sent } from "../../cli/replies.js";
import { workspace } from "../../cli/workspace.js";
import { streamed } from "../../support/chat-completions.js";
import { json, mockServer, type Responder } from "../../support/mock-server.js";
import { COMMAND, openEditor, shown } from "./editor.js";

const NOTES = fileURLToPath(new URL("../../cli/notes-server.mjs", import.meta.url));
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const shell = (command: string) => calls(["shell", { command }]);
const failure = (code: number, message: string) => ({ code, message: expect.stringContaining(message) });

async function start(replies: Responder[], ...flags: string[]) {
  const server = await mockServer(...replies);
  const place = workspace(COMMAND, { "a.txt": "one\ntwo\n" });
  const editor = await openEditor(place, [...modelFlags(server), ...flags]);
  return { server, place, editor, id: await editor.open() };
}

describe("a prompt", () => {
  it("streams text and reasoning, and shows calls with their places, live output and diffs", async () => {
    const { editor, id, place } = await start(
      [
        calls(["read_file", { path: "a.txt", start_line: 2 }]),
        calls(
          ["edit_file", { path: "a.txt", old_text: "one", new_text: "1" }],
          ["edit_file", { path: "a.txt", old_text: "two", new_text: "2" }],
          ["write_file", { path: "b.txt", content: "new\n" }],
        ),
        shell("printf '\\033[31mfirst\\n'; until [ -e go ]; do sleep 0.02; done; echo '```'; exit 3"),
        streamed([{ reasoning_content: "Hm." }, { content: "All " }, { content: "done." }]),
      ],
      "--yes",
      "--price",
      "1,2",
    );
    const ended = editor.say(id, "Go");
    await editor.until(() => editor.calls()[4]?.content);
    expect(editor.calls()[4]).toMatchObject({ kind: "execute", status: "in_progress", content: [shown("first")] });
    writeFileSync(join(place.project, "go"), "");
    expect(await ended).toBe("end_turn");

    const path = join(place.project, "a.txt");
    expect(editor.calls()).toMatchObject([
      { kind: "read", status: "completed", locations: [{ path, line: 2 }] },
      { kind: "edit", status: "completed", content: [{ path, oldText: "one\ntwo\n", newText: "1\ntwo\n" }] },
      { kind: "edit", status: "completed", content: [{ path, oldText: "1\ntwo\n", newText: "1\n2\n" }] },
      { kind: "edit", status: "completed", content: [{ oldText: null, newText: "new\n" }] },
      { status: "failed", content: [{ content: { text: expect.stringMatching(/^````\nfirst\n```\n.*3\]\n````$/s) } }] },
    ]);
    expect(editor.chunks("agent_thought_chunk")).toEqual(["Hm."]);
    expect(editor.chunks("agent_message_chunk")).toEqual(["All ", "done."]);
    expect(editor.updates("usage_update").at(-1)?.cost?.amount).toBeGreaterThan(0);
    const { code, stdout, stderr } = await editor.leave();
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    for (const line of stdout.trimEnd().split("\n")) expect(JSON.parse(line).jsonrpc).toBe("2.0");
  });

  it("takes images, links and embedded files, and shows on loading what was typed", async () => {
    const { editor, id, server, place } = await start([says("Seen.")]);
    const uri = (name: string) => pathToFileURL(join(place.project, name)).href;
    await editor.say(id, [
      { type: "text", text: "Compare " },
      { type: "resource_link", name: "b", uri: uri("my café/b.ts") },
      { type: "text", text: "with" },
      { type: "resource", resource: { uri: `${uri("a.txt")}#L2:2`, text: "unsaved" } },
      { type: "resource", resource: { uri: "zed://log", mimeType: "text/plain", blob: btoa("a log") } },
      { type: "image", mimeType: "image/png", data: PIXEL },
    ]);
    const typed = "Compare @my café/b.ts with @a.txt#L2:2 @zed://log";
    const request = JSON.stringify(sent(server).at(-1));
    for (const text of [typed, '<attachment path="a.txt#L2:2">\nunsaved\n', "\na log\n", `image/png;base64,${PIXEL}`])
      expect(request).toContain(JSON.stringify(text).slice(1, -1));
    await editor.load(id);
    expect(editor.chunks("user_message_chunk")).toEqual([typed, "image"]);

    await expect(editor.say(id, " ")).rejects.toMatchObject(failure(-32602, "The prompt is empty."));
    await expect(editor.say(id, [{ type: "audio", mimeType: "audio/wav", data: "AAAA" }])).rejects.toMatchObject(
      failure(-32602, "cannot hold audio"),
    );
  });

  it("says why it stopped, and the next one gets through", async () => {
    const look = calls(["list_files", {}]);
    const refusal = streamed([{ content: "No." }], "content_filter");
    const wrongKey = json({ error: { message: "Wrong key" } }, 401);
    const replies = [
      streamed([{ content: "Lo" }], "length"),
      look,
      look,
      refusal,
      look,
      refusal,
      wrongKey,
      says("Hi."),
    ];
    const { editor, id, server } = await start(replies, "--max-turns", "2");
    expect(await editor.say(id, "long")).toBe("max_tokens");
    expect(await editor.say(id, "endless")).toBe("max_turn_requests");
    expect(await editor.say(id, "refused at once")).toBe("refusal");
    expect(await editor.say(id, "refused later")).toBe("end_turn");
    expect(editor.notices()).toContain("The model refused to go on.");
    await expect(editor.say(id, "locked out")).rejects.toMatchObject(failure(-32603, "Wrong key"));
    expect(await editor.say(id, "again")).toBe("end_turn");
    expect(JSON.stringify(sent(server))).toContain("refused later");
    expect(JSON.stringify(sent(server))).not.toContain("refused at once");
  });

  it("marks a reply that broke off, in the thread if the editor has no notices", async () => {
    const broken = held("Half");
    const editor = await openEditor(
      workspace(COMMAND),
      modelFlags(await mockServer(broken.responder, says("Whole."))),
      {},
    );
    const ended = editor.say(await editor.open(), "Go");
    await editor.until(() => editor.chunks("agent_message_chunk").length);
    await broken.reset();
    expect(await ended).toBe("end_turn");
    expect(editor.chunks("agent_message_chunk").join("")).toMatch(/^Half\n.*is discarded.*\nWhole\.$/s);
    expect(editor.notices()).toEqual([]);
  });

  it("is cancelled in a reply, at a question and in a command, and leaves no call open", async () => {
    const two = calls(["shell", { command: "echo a > a.txt" }], ["shell", { command: "echo b > a.txt" }]);
    const { editor, id, place } = await start([
      held("Well").responder,
      two,
      shell("echo on; sleep 100"),
      says("Here."),
    ]);
    const cancelled = async (isDue: () => unknown, ...prompts: string[]) => {
      const endings = Promise.all(prompts.map((prompt) => editor.say(id, prompt)));
      await editor.until(isDue);
      await editor.agent.notify("session/cancel", { sessionId: id });
      expect(await endings).toEqual(prompts.map(() => "cancelled"));
    };
    await cancelled(() => editor.chunks("agent_message_chunk").length, "Talk", "Wait your turn");
    await cancelled(() => editor.questions.length, "Ask");
    editor.answer = () => "allow_once";
    await cancelled(() => JSON.stringify(editor.calls()[2]?.content ?? "").includes("on"), "Sleep");
    expect(editor.calls().map(({ status }) => status)).toEqual(["failed", "failed", "failed"]);
    expect(place.read("a.txt")).toBe("one\ntwo\n");
    expect(await editor.say(id, "Hello?")).toBe("end_turn");
  });
});

describe("permissions", () => {
  it("allow once, reject, or allow for good, which the command line shares", async () => {
    const commands = ["echo hi", "echo hi", "echo hi there", "echo hi; echo \u202e > b.txt", "touch b.txt"];
    const { editor, id, place } = await start([...commands.map(shell), says("Done.")]);
    const answers = ["allow_once", "allow_always", "allow_always", "reject_once"];
    editor.answer = () => answers.shift() as string;
    expect(await editor.say(id, "Go")).toBe("end_turn");
    const compound = "echo hi; echo <U+202E> > b.txt";
    expect(editor.questions.map(({ toolCall }) => toolCall.title)).toEqual([
      "echo hi",
      "echo hi",
      compound,
      "touch b.txt",
    ]);
    expect(editor.questions[0]?.options.map(({ name }) => name)).toEqual(["Allow", "Always allow echo hi …", "Reject"]);
    // It was not offered for good, so that answer allowed nothing.
    expect(editor.questions[2]).toMatchObject({
      toolCall: { content: [shown(compound)] },
      options: [{ kind: "allow_once" }, { kind: "reject_once" }],
    });
    expect(editor.calls().map(({ status }) => status)).toEqual([
      "completed",
      "completed",
      "completed",
      "failed",
      "failed",
    ]);
    expect(place.read("b.txt")).toBeUndefined();
    expect((await place.run(["allowed"])).stdout).toContain("echo hi …");
  });

  it("run nothing if the editor cancels the question, or fails to ask it", async () => {
    const { editor, id, place } = await start([shell("touch b.txt")]);
    editor.answer = async () => ({ outcome: "cancelled" });
    expect(await editor.say(id, "Go")).toBe("cancelled");
    editor.answer = () => Promise.reject(new Error("No window"));
    await expect(editor.say(id, "Go")).rejects.toMatchObject(failure(-32603, "could not ask about shell"));
    expect(place.read("b.txt")).toBeUndefined();
  });
});

describe("sessions", () => {
  it("run at once in their own folders, each with the editor's MCP servers", async () => {
    const slow = held("Slow");
    const { editor, place, server } = await start([slow.responder, calls(["look", {}]), says("B."), says("A.")]);
    const [other, link] = [join(place.home, "other"), join(place.home, "link")];
    mkdirSync(other);
    symlinkSync(other, link);
    const notes = { name: "my notes", command: process.execPath, args: [NOTES], env: [] };
    const missing = { name: "gone", command: join(place.home, "no-such-server"), args: [], env: [] };
    const bad = { type: "http" as const, name: "bad", url: "notes", headers: [] };
    const old = { type: "sse" as const, name: "old", url: server.baseURL, headers: [] };
    const [a, b] = await Promise.all([
      editor.open(place.project, [notes]),
      editor.open(link, [notes, missing, bad, old]),
    ]);
    editor.answer = () => "allow_once";
    const first = editor.say(a, "A?");
    await slow.begun;
    expect(await editor.say(b, "B?")).toBe("end_turn");
    await slow.finish(["look", {}]);
    expect(await first).toBe("end_turn");
    expect(editor.calls(a)).toMatchObject([{ kind: "other", content: [shown(`a note in ${place.project}`)] }]);
    expect(editor.calls(b)).toMatchObject([{ content: [shown(`a note in ${other}`)] }]);
    expect(editor.notices()).toEqual([
      `The editor's MCP server "bad" is left out. Its url must be an http or https URL.`,
      expect.stringContaining('"old"'),
      expect.stringContaining('"gone"'),
    ]);

    const list = async (cwd?: string) => (await editor.agent.request("session/list", { cwd })).sessions;
    expect(await list(link)).toMatchObject([{ sessionId: b, cwd: link, title: "B?" }]);
    expect((await list()).map(({ sessionId }) => sessionId)).toEqual([a, b]);
    await editor.agent.request("session/close", { sessionId: b });
    await expect(editor.say(b, "More")).rejects.toMatchObject(failure(-32002, "is not open"));
    await expect(editor.load(b)).rejects.toMatchObject(failure(-32602, `belongs to the folder ${other}`));
    await editor.agent.request("session/resume", { sessionId: b, cwd: other });
    expect(await editor.say(b, "More")).toBe("end_turn");
    expect(editor.chunks("user_message_chunk")).toEqual([]);
  });

  it("reach an editor's HTTP server with its headers", async () => {
    const web = await mockServer(json({}, 401));
    const { editor, place } = await start([says("Hi.")]);
    const headers = [{ name: "X-Team", value: "blue" }];
    await editor.say(
      await editor.open(place.project, [{ type: "http", name: "web", url: web.baseURL, headers }]),
      "Go",
    );
    expect(web.requests[0]?.headers["x-team"]).toBe("blue");
    expect(editor.notices()).toEqual([expect.stringContaining('"web"')]);
  });

  it("load with all that was said, also what compaction removed", async () => {
    const place = workspace(COMMAND);
    const tasks = ["one", "two", "three", "four", "five", "six"];
    const replies = tasks.map((word) => `${word} `.repeat(2_000));
    const loop = await BareLoop.open({
      client: scriptedClient([...replies, "A summary."]),
      store: fileStore(place.sessions),
      sessionId: "long",
      managers: { context: { compactor: summarizingCompactor() } },
    });
    for (const task of tasks) await loop.run(task);
    await loop.compact();
    expect(JSON.stringify(loop.conversation)).not.toContain(replies[0]);
    const editor = await openEditor(place, modelFlags(await mockServer(says("Hi."))));
    await expect(editor.load("long")).rejects.toMatchObject(
      failure(-32603, "Close it there first, or read it with steadyloop show"),
    );
    await loop.close();
    await editor.load("long");
    expect(editor.chunks("user_message_chunk")).toEqual(tasks);
    expect(editor.chunks("agent_message_chunk")).toEqual(replies);
    expect(await editor.say("long", "And now?")).toBe("end_turn");
  });

  it("give clear errors, and go on serving", async () => {
    const place = workspace(COMMAND, { "a.txt": "" });
    const editor = await openEditor(place, []);
    await expect(editor.open()).rejects.toMatchObject(failure(-32602, "No model is named."));
    await expect(editor.open("project")).rejects.toMatchObject(failure(-32602, "must be an absolute path"));
    await expect(editor.open(join(place.home, "x"))).rejects.toMatchObject(failure(-32602, "it does not exist"));
    await expect(editor.open(join(place.project, "a.txt"))).rejects.toMatchObject(failure(-32602, "it is a file"));
    await expect(editor.load("nobody")).rejects.toMatchObject(failure(-32002, 'no session "nobody"'));
    mkdirSync(join(place.home, ".config/steadyloop"), { recursive: true });
    const config = { model: "openai:test-model", baseURL: (await mockServer()).baseURL };
    writeFileSync(join(place.home, ".config/steadyloop/config.json"), JSON.stringify(config));
    await editor.open();
    expect((await editor.leave()).code).toBe(0);
    expect(readdirSync(place.sessions).filter((name) => /\.jsonl?$/.test(name))).toEqual([]);
  });
});

describe("when the editor goes away", () => {
  it("a question stays open for the command line, and a command that runs is stopped", async () => {
    const sleep = shell("echo $$ > pid; echo on; sleep 100");
    const { editor, id, place } = await start([sleep, shell("touch b.txt"), says("Made.")]);
    const ask = editor.answer;
    editor.answer = () => "allow_once";
    editor.say(await editor.open(), "Sleep").catch(() => undefined);
    await editor.until(() => editor.calls()[0]?.content);
    editor.answer = ask;
    editor.say(id, "Make it").catch(() => undefined);
    await editor.until(() => editor.questions.length === 2);
    expect(await editor.leave()).toMatchObject({ code: 0, stderr: "" });
    expect(() => process.kill(Number(readFileSync(join(place.project, "pid"), "utf8")), 0)).toThrow("ESRCH");
    expect(await place.run(["resume", id, "--approve"])).toMatchObject({ code: 0, stdout: "Made.\n" });
    expect(place.read("b.txt")).toBe("");
  });

  it.each([
    ["SIGTERM", "/continue", "completed", ""],
    ["SIGKILL", "Never mind", "failed", undefined],
  ] as const)("after %s the session loads, and %s gets through", async (signal, message, status, file) => {
    const read = calls(["read_file", { path: "a.txt" }]);
    const both = calls(
      ["edit_file", { path: "a.txt", old_text: "two", new_text: "2" }],
      ["shell", { command: "touch b.txt" }],
    );
    const { editor, id, place } = await start([read, both, says("Done.")]);
    const ask = editor.answer;
    editor.answer = (question) => (question.toolCall.kind === "edit" ? "allow_once" : ask(question));
    editor.say(id, "Make it").catch(() => undefined);
    await editor.until(() => editor.questions.length === 2);
    editor.child.kill(signal);
    await editor.done;

    const next = await openEditor(place, []);
    await next.load(id);
    expect(next.calls().map((call) => call.status)).toEqual(["completed", "completed", "pending"]);
    expect(next.notices()).toEqual([expect.stringContaining("/continue")]);
    next.answer = () => "allow_once";
    expect(await next.say(id, message)).toBe("end_turn");
    expect(next.calls().slice(1)).toMatchObject([{ content: [{ oldText: "two", newText: "2" }] }, { status }]);
    expect(place.read("b.txt")).toBe(file);
  });
});
