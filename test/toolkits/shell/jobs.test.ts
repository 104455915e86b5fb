import { execFile } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { type AnyTool, BareLoop, memoryStore } from "steadyloop";
import { type ShellToolsOptions, shellTools } from "steadyloop/node";
import { callTool, scriptedClient } from "steadyloop/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { failureOf, makeLoop, outline } from "../../support/harness.js";
import { eventually, isRunning, tempFolder } from "./processes.js";

const idIn = (text: string) => /job-\w+/.exec(text)?.[0] as string;

function open(options: Partial<ShellToolsOptions> = {}) {
  const cwd = tempFolder();
  const closing = new AbortController();
  onTestFinished(() => closing.abort());
  const tools = shellTools({ cwd, needsApproval: false, signal: closing.signal, ...options });
  const [shell, output, stop] = tools as [AnyTool, AnyTool, AnyTool];
  const ask = (command: string, rest = {}) => callTool(shell, { command, background: true, ...rest });
  const read = async (id: string, wait_seconds = 0) => (await callTool(output, { id, wait_seconds })).text;
  const start = async (command: string, rest = {}) => idIn((await ask(command, rest)).text);
  async function sleeper() {
    const id = await start("sleep 60 & echo $!; wait");
    let pid = 0;
    await eventually(async () => (pid = Number.parseInt(await read(id), 10))).toBeGreaterThan(1);
    return { id, pid };
  }
  return { cwd, tools, closing, ask, start, read, sleeper, stop: (id: string) => callTool(stop, { id }) };
}

describe.skipIf(process.platform === "win32")("a background job", () => {
  it("gives each piece of its output once, and then its exit", async () => {
    const { cwd, start, read } = open();
    const id = await start("echo one; until [ -e go ]; do sleep 0.01; done; echo two >&2; exit 3");
    await eventually(() => read(id)).toMatch(/^one\n\[Still running after \d+ s\]$/);
    writeFileSync(join(cwd, "go"), "");
    expect(await read(id, 60)).toBe("two\n[Exit code 3]");
    expect(await read(id)).toBe("[Exit code 3]");
  });

  it("is started only when asked for, and after approval", async () => {
    const { cwd, tools, ask } = open({ needsApproval: undefined });
    expect((await ask("echo now; exit 1", { background: false })).text).toBe("now\n[Exit code 1]");
    const input = { command: "touch made", background: true };
    const { loop } = makeLoop([{ calls: [{ name: "shell", input }] }], { tools });
    expect((await loop.run("Go.")).status).toBe("paused");
    expect(existsSync(join(cwd, "made"))).toBe(false);
  });

  it("can be stopped, with what it started", async () => {
    const { sleeper, stop } = open();
    const { id, pid } = await sleeper();
    expect((await stop(id)).text).toBe("[Stopped]");
    expect(isRunning(pid)).toBe(false);
  });

  it("has no timeout but its own", async () => {
    const { start, read } = open({ timeoutMs: 1 });
    expect(await read(await start("sleep 0.03"), 60)).toBe("[Exit code 0]");
    const id = await start("exec sleep 60", { timeout_seconds: 0.02 });
    expect(await read(id, 60)).toBe("[Stopped at its timeout of 0.02 s]");
  });

  it("is one of a bounded number, with bounded output", async () => {
    const { ask, start, read, stop } = open({ maxJobs: 1, maxBufferChars: 4 });
    const [first, second] = await Promise.all([ask("exec sleep 60"), ask("exec sleep 60")]);
    expect([first.isError, second.isError]).toEqual([false, true]);
    expect((await ask("true")).text).toContain(`Stop one first. These are running:\n${idIn(first.text)}`);
    await stop(idIn(first.text));
    expect(await read(await start("printf 0123456789"), 60)).toBe("01\n[6 characters dropped]\n89\n[Exit code 0]");
  });

  it("says why it could not start", async () => {
    const cwd = join(tempFolder(), "missing");
    expect((await open({ cwd }).ask("true")).text).toContain(`the folder ${cwd} does not exist`);
  });

  it("outlasts a cancel, and ends at the host's signal", async () => {
    const { tools, closing, sleeper, ask, read } = open();
    const { id, pid } = await sleeper();
    const { loop } = makeLoop([{ calls: [{ name: "job_output", input: { id, wait_seconds: 60 } }] }], { tools });
    loop.on("tool_start", () => void setImmediate(() => loop.cancel()));
    expect((await failureOf(loop.run("Go."))).code).toBe("cancelled");
    expect(await read(id)).toContain("Still running");
    closing.abort();
    await eventually(() => isRunning(pid)).toBe(false);
    expect((await ask("true")).text).toContain("has closed these tools");
  });

  it("is not known after a reopen, and no newer job stands in for it", async () => {
    const session = { store: memoryStore(), sessionId: "s" };
    const start = { calls: [{ name: "shell", input: { command: "exec sleep 60", background: true } }] };
    const before = await BareLoop.open({ ...session, client: scriptedClient([start, "On."]), tools: open().tools });
    const id = idIn(outline((await before.run("Go.")).messages).join());
    await before.close();
    const client = scriptedClient([start, { calls: [{ name: "job_output", input: { id } }] }, "Gone."]);
    const after = await BareLoop.open({ ...session, client, tools: open().tools });
    expect(outline((await after.run("And?")).messages).at(-2)).toContain(`The job ${id} is not known here`);
    await after.close();
  });

  it("does not keep the host alive, and ends with it", async () => {
    const program = `
      import { shellTools } from "steadyloop/node";
      const [shell, output] = shellTools({ cwd: "." });
      const context = { signal: new AbortController().signal };
      const input = { command: "echo $$; exec sleep 600", background: true, timeout_seconds: 600 };
      const [id] = /job-\\w+/.exec(await shell.execute(input, context));
      let pid;
      while (!pid) pid = parseInt(await output.execute({ id, wait_seconds: 0.01 }, context));
      console.log(String(pid));`;
    const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program]);
    await eventually(() => isRunning(Number(stdout))).toBe(false);
  });
});
