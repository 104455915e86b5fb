import { existsSync } from "node:fs";
import { join } from "node:path";
import { type ShellToolOptions, shellTool } from "steadyloop/node";
import { callTool } from "steadyloop/testing";
import { afterEach, describe, expect, it, vi } from "vitest";
import { makeLoop } from "../../support/harness.js";
import { tempFolder } from "./processes.js";

const run = (command: string, options: Partial<ShellToolOptions> = {}) =>
  callTool(shellTool({ cwd: tempFolder(), ...options }), { command });

afterEach(() => vi.unstubAllEnvs());

describe.skipIf(process.platform === "win32")("a shell command", () => {
  it("runs in the working folder", async () => {
    const cwd = tempFolder();
    expect((await run("pwd", { cwd })).output).toEqual({ output: `${cwd}\n`, exitCode: 0, signal: null });
  });

  it("waits for approval by default", async () => {
    const cwd = tempFolder();
    const script = [{ calls: [{ name: "shell", input: { command: "touch made" } }] }, "Done."];
    const { loop } = makeLoop(script, { tools: [shellTool({ cwd })] });
    const paused = await loop.run("Go.");
    if (paused.status !== "paused") throw new Error("The run did not pause.");
    expect(existsSync(join(cwd, "made"))).toBe(false);
    await loop.resume({ approvals: Object.fromEntries(paused.waiting.map(({ callId }) => [callId, true])) });
    expect(existsSync(join(cwd, "made"))).toBe(true);
  });

  it("is declared, for the command check to read", () => {
    expect(shellTool({ cwd: "." }).command?.({ command: "ls" })).toBe("ls");
  });

  it("gives both streams in the order of writing, also when they are opened by name", async () => {
    expect((await run("echo 1; echo 2 >&2; echo 3 >/dev/stdout; echo 4 >/dev/stderr")).text).toBe("1\n2\n3\n4\n");
  });

  it("keeps that order without a temp directory", async () => {
    const cwd = tempFolder();
    vi.stubEnv("TMPDIR", join(cwd, "missing"));
    const result = await callTool(shellTool({ cwd }), { command: "echo 1; echo 2 >&2; echo 3" });
    expect(result.text).toBe("1\n2\n3\n");
  });

  it.each([
    ["true", "[Exit code 0, no output]"],
    ["printf no; exit 3", "no\n[Exit code 3]"],
    ["kill -TERM $$", "[Ended by SIGTERM]"],
    ["cat; echo no input", "no input\n"],
    ["printf 'a\\377b'", "a\ufffdb"],
    ["printf '\\342\\202'; sleep 0.02; printf '\\254'", "€"],
  ])("%s is an answer, not an error", async (command, text) => {
    expect(await run(command)).toMatchObject({ text, isError: false });
  });

  it("keeps the two ends of a flood, and reports it in few and small pieces", async () => {
    const startedAt = performance.now();
    const { text, progress } = await run("printf start; yes | head -c 20000000; printf ended", { maxBufferChars: 10 });
    expect(text).toBe("start\n[20000000 characters dropped]\nended");
    expect(progress.length).toBeLessThan((performance.now() - startedAt) / 90 + 3);
    expect(Math.max(...progress.map((piece) => String(piece).length))).toBeLessThan(4_100);
    expect(progress.at(-1)).toMatch(/ended$/);
  });

  it("sees no model key, unless the host passes it", async () => {
    for (const name of ["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "NEW_API_KEY", "HF_TOKEN"])
      vi.stubEnv(name, "hidden");
    vi.stubEnv("KEPT", "kept");
    vi.stubEnv("REMOVED", "hidden");
    const command = "echo $OPENAI_API_KEY $ANTHROPIC_AUTH_TOKEN $NEW_API_KEY $HF_TOKEN $REMOVED $KEPT $OWN_API_KEY";
    expect((await run(command, { env: { OWN_API_KEY: "given", REMOVED: undefined } })).text).toBe("kept given\n");
  });

  it("says why it could not start", async () => {
    const missing = join(tempFolder(), "missing");
    expect((await run("true", { cwd: missing })).text).toContain(`the folder ${missing} does not exist`);
    expect((await run("true", { shell: missing })).text).toContain(`${missing} could not be started`);
    expect(await run("echo \0")).toMatchObject({ isError: true, text: expect.stringContaining("null bytes") });
  });

  it("has no deadline if that is Infinity", async () => {
    expect((await run("sleep 0.02; echo late", { timeoutMs: Number.POSITIVE_INFINITY })).text).toBe("late\n");
  });

  it("can ask for a timeout that is shorter or longer than the default", async () => {
    const shell = shellTool({ cwd: tempFolder(), timeoutMs: 1, maxTimeoutMs: 60_000 });
    expect((await callTool(shell, { command: "sleep 60" })).text).toContain("timed out after 1 ms");
    expect((await callTool(shell, { command: "sleep 0.02; echo late", timeout_seconds: 30 })).text).toBe("late\n");
    const hasty = await callTool(shellTool({ cwd: tempFolder() }), { command: "sleep 60", timeout_seconds: 0.01 });
    expect(hasty.text).toContain("timed out after 10 ms");
  });

  it.each([{ timeoutMs: 10 }, { maxTimeoutMs: 10 }])("cannot ask for more time than %j gives", async (limit) => {
    const shell = shellTool({ cwd: tempFolder(), ...limit });
    const { text } = await callTool(shell, { command: "sleep 60", timeout_seconds: 600 });
    expect(text).toContain("timed out after 10 ms");
  });

  it("refuses a misspelt option", () => {
    expect(() => shellTool({ cwd: ".", timeout: 5 } as ShellToolOptions)).toThrow(/nearest is "timeoutMs"/);
  });
});
