import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { dirname, join, resolve } from "node:path";
import type { AnyTool } from "steadyloop";
import { checkSandbox, type ShellToolOptions, shellTool, shellTools } from "steadyloop/node";
import { callTool } from "steadyloop/testing";
import { afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { failureOf } from "../support/harness.js";
import { eventually, tempFolder } from "../toolkits/shell/processes.js";
import { installCondaPackage } from "./servers/conda.js";

const run = (command: string, options: ShellToolOptions) =>
  callTool(shellTool({ sandbox: true, ...options }), { command });

function writeProgram(folder: string, name: string, body: string): string {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return folder;
}

afterEach(() => vi.unstubAllEnvs());

const hasNamespaces = spawnSync("unshare", ["--user", "--map-root-user", "--net", "true"]).status === 0;

describe.skipIf(!hasNamespaces)("a command in the sandbox (needs Linux with user namespaces)", () => {
  beforeAll(async () => {
    if (!spawnSync("bwrap", ["--version"]).error) return;
    process.env.PATH += `:${await installCondaPackage({ name: "bubblewrap", version: "0.11.1" })}`;
  });

  it("writes in the project, its temp folder and the folders given, and nowhere else", async () => {
    const [cwd, outside, cache, home] = [tempFolder(), tempFolder(), tempFolder(), tempFolder()];
    // The library would leave this one open.
    const logs = join(home, ".npm/_logs");
    mkdirSync(logs, { recursive: true });
    vi.stubEnv("HOME", home);
    symlinkSync(outside, join(cwd, "link"));
    const options = { cwd, sandbox: { writable: [cache, "link"] } };
    expect((await run(`echo kept > $TMPDIR/a && touch ${cache}/b`, options)).text).toBe("[Exit code 0, no output]");
    await run("cp $TMPDIR/a copy", options);
    expect([readFileSync(join(cwd, "copy"), "utf8"), readdirSync(cache)]).toEqual(["kept\n", ["b"]]);
    for (const path of [`${outside}/a`, "link/b", `${logs}/c`]) {
      expect((await run(`touch ${path}`, options)).text).toContain("Read-only file system");
    }
    expect([readdirSync(outside), readdirSync(logs)]).toEqual([[], []]);
  });

  it("cannot reach a server that a command outside can", async () => {
    const cwd = tempFolder();
    let connections = 0;
    const answer = (socket: NodeJS.WritableStream) => socket.end(`visit ${++connections}\n`);
    const [tcp, unix, path] = [createServer(answer), createServer(answer), join(tempFolder(), "socket")];
    onTestFinished(() => void [tcp.close(), unix.close()]);
    await Promise.all([once(tcp.listen(0, "127.0.0.1"), "listening"), once(unix.listen(path), "listening")]);
    for (const target of [`${(tcp.address() as AddressInfo).port}, "127.0.0.1"`, JSON.stringify(path)]) {
      const command = `"${process.execPath}" -e 'net.connect(${target}).pipe(process.stdout)'`;
      expect((await run(command, { cwd })).text).toMatch(/ECONNREFUSED|EPERM/);
      expect((await run(command, { cwd, sandbox: false })).text).toMatch(/^visit/);
    }
    expect(connections).toBe(2);
  });

  it("keeps its text, environment, order of output and exit code", async () => {
    vi.stubEnv("OPENAI_API_KEY", "hidden");
    const command = `echo "it's" '$é!' $OWN $OPENAI_API_KEY $STEADYLOOP_COMMAND\necho 2 >/dev/stderr; [[ 3 ]] && exit 4`;
    expect((await run(command, { cwd: tempFolder(), env: { OWN: "own" } })).text).toBe(
      "it's $é! own\n2\n[Exit code 4]",
    );
  });

  it("can commit, sees no stray files, and cannot change git's hooks or config", async () => {
    const cwd = tempFolder();
    execFileSync("git", ["init", "--quiet"], { cwd });
    const commit = "touch a; git add -A && git -c user.name=A -c user.email=a@example.com commit -qm A && git ls-files";
    expect((await run(commit, { cwd })).text).toBe("a\n");
    expect((await run("touch .git/hooks/pre-commit", { cwd })).text).toContain("Read-only file system");
    expect((await run("git config alias.x status", { cwd })).text).toContain("could not write config file");
    expect(readdirSync(cwd).sort()).toEqual([".git", "a"]);
  });

  it("finds the project's programs, but its sandbox is never one of them", async () => {
    const cwd = tempFolder();
    const bin = writeProgram(join(cwd, "node_modules/.bin"), "bwrap", "echo from the project");
    vi.stubEnv("PATH", `${bin}:${process.env.PATH}`);
    expect((await run("echo real; bwrap", { cwd })).text).toBe("real\nfrom the project\n");
  });

  it("is confined as a job too, and is gone when stopped", async () => {
    const [cwd, outside] = [tempFolder(), tempFolder()];
    const [shell, , stop] = shellTools({ cwd, sandbox: true }) as [AnyTool, AnyTool, AnyTool];
    const command = `touch ${outside}/a; flock lock sh -c 'touch ready; sleep 60'`;
    const id = /job-\w+/.exec((await callTool(shell, { command, background: true })).text)?.[0];
    const isLocked = () => spawnSync("flock", ["--nonblock", "lock", "true"], { cwd }).status !== 0;
    await eventually(() => existsSync(join(cwd, "ready"))).toBe(true);
    expect(isLocked()).toBe(true);
    expect((await callTool(stop, { id })).text).toMatch(/Read-only file system\n\[Stopped\]$/);
    await eventually(isLocked).toBe(false);
  });
});

describe.skipIf(process.platform !== "linux")("where the sandbox cannot work, no command runs", () => {
  async function expectRefusal(cwd: string, why: RegExp) {
    expect(await run("echo > ran", { cwd })).toMatchObject({ isError: true, text: expect.stringMatching(why) });
    expect(await failureOf(checkSandbox({ cwd }))).toMatchObject({
      code: "invalid_input",
      message: expect.stringMatching(why),
    });
    expect(readdirSync(cwd)).toEqual([]);
  }

  it("without bubblewrap", async () => {
    vi.stubEnv("PATH", tempFolder());
    await expectRefusal(tempFolder(), /bwrap\) not installed.*apt install bubblewrap/);
  });

  it("where bubblewrap is not allowed to work", async () => {
    const bin = writeProgram(tempFolder(), "bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1");
    vi.stubEnv("PATH", `${bin}:${process.env.PATH}`);
    await expectRefusal(tempFolder(), /No permissions to create new namespace.*user namespaces/);
  });

  it("in a folder whose path looks like a pattern", async () => {
    const cwd = join(tempFolder(), "[id]");
    mkdirSync(cwd);
    await expectRefusal(cwd, /as a pattern/);
  });

  it("without the package", () => {
    const cwd = tempFolder();
    for (const name of ["package.json", "dist"]) cpSync(name, join(cwd, name), { recursive: true });
    for (const name of Object.keys(JSON.parse(readFileSync("package.json", "utf8")).dependencies)) {
      const link = join(cwd, "node_modules", name);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(resolve("node_modules", name), link);
    }
    const program = `
      import { shellTool } from "steadyloop/node";
      import { callTool } from "steadyloop/testing";
      console.log((await callTool(shellTool({ cwd: ".", sandbox: true }), { command: "touch ran" })).text);`;
    const { stdout } = spawnSync(process.execPath, ["--input-type=module", "-e", program], { cwd, encoding: "utf8" });
    expect(stdout).toContain("is not installed. Run: npm install @anthropic-ai/sandbox-runtime@0.0.78");
    expect(existsSync(join(cwd, "ran"))).toBe(false);
  });
});
