import { existsSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileMemory } from "steadyloop/node";
import { describe, expect, it, onTestFinished } from "vitest";
import { tryLock } from "../../src/stores/file-lock.js";
import { failureOf } from "../support/harness.js";
import { VirtualClock } from "../support/virtual-clock.js";
import { built, scratchDirectory, startChild } from "./processes.js";

const FIXTURE = readFileSync(new URL("../fixtures/memory-v1.json", import.meta.url), "utf8");
const TEXTS = [
  "The staging database listens on port 5433.",
  "Zoë prefers tabs.\nShe reviews on Fridays.",
  "用户住在北京",
];
const OPEN = `const memory = (await import(${built("node.js")})).fileMemory(process.argv[1]);`;
const onUnix = process.platform !== "win32";
const textsIn = async (path: string) => (await fileMemory(path).list()).map(({ text }) => text);

function fileWith(content?: string | Buffer): string {
  const path = join(scratchDirectory(), "memory.json");
  if (content !== undefined) writeFileSync(path, content);
  return path;
}

async function holdLock(path: string): Promise<void> {
  const attempt = await tryLock(`${path}.lock`);
  onTestFinished(() => (attempt.acquired ? attempt.lock.release() : undefined));
}

describe("a memory file", () => {
  it.each([
    ["as written", FIXTURE],
    ["with CRLF", FIXTURE.replaceAll("\n", "\r\n")],
    ["with a byte-order mark", `\ufeff${FIXTURE}`],
    ["in UTF-16", Buffer.from(`\ufeff${FIXTURE}`, "utf16le")],
  ])("of version 1 opens %s", async (_, content) => {
    const path = fileWith(content);
    expect(await textsIn(path)).toEqual(TEXTS);
    const memory = fileMemory(path);
    await memory.forget((await memory.store("passing")).id);
    expect(readFileSync(path, "utf8")).toBe(FIXTURE);
  });

  it.each([
    ["newer", FIXTURE.replace('"version": 1', '"version": 2'), /format version 2.*Upgrade/],
    ["cut off", FIXTURE.slice(0, 200), /not JSON/],
    ["not UTF-8", Buffer.from(FIXTURE.replace("用户住在北京", "x"), "latin1"), /UTF-8/],
    ["of another program", '{"name":"app"}', /file\.format must be "steadyloop\.memory"/],
    ["bad in one entry", FIXTURE.replace("1.5", '"1.5"'), /entries\[2\]\.strength must be a number/],
    ["ambiguous", FIXTURE.replace(/mem_\w+/g, "same"), /entries\[1\]\.id repeats/],
  ])("that is %s is refused with the cause, and never overwritten", async (_, content, cause) => {
    const path = fileWith(FIXTURE);
    const memory = fileMemory(path);
    await memory.list();
    writeFileSync(path, content);
    const uses = [() => memory.store("x"), () => memory.recall("x"), () => memory.forget("x"), memory.consolidate];
    for (const use of uses) {
      expect(await failureOf(use)).toMatchObject({ code: "store", message: expect.stringMatching(cause) });
    }
    expect(readFileSync(path).equals(Buffer.from(content))).toBe(true);
    writeFileSync(path, FIXTURE);
    await memory.store("mended");
  });

  it("starts from an empty file", async () => {
    expect(await textsIn(fileWith("\n"))).toEqual([]);
  });

  it.runIf(onUnix)("is made by the first store, with its directory, for its owner only", async () => {
    const path = join(scratchDirectory(), "new", "memory.json");
    const memory = fileMemory(path);
    await memory.recall("tea");
    await memory.consolidate();
    expect(existsSync(dirname(path))).toBe(false);
    await memory.store("tea");
    expect([path, dirname(path)].map((made) => statSync(made).mode & 0o777)).toEqual([0o600, 0o700]);
  });

  it.runIf(onUnix)("is written through a symbolic link", async () => {
    const [path, link] = [fileWith(), fileWith()];
    symlinkSync(path, link);
    for (const text of ["one", "two"]) await fileMemory(link).store(text);
    expect([lstatSync(link).isSymbolicLink(), await textsIn(path)]).toEqual([true, ["one", "two"]]);
  });

  it("needs neither a write nor the lock when there is nothing to consolidate", async () => {
    const path = fileWith(FIXTURE);
    await holdLock(path);
    const memory = fileMemory(path, { clock: new VirtualClock(), lockTimeoutMs: 1 });
    expect(await memory.recall("database")).toHaveLength(1);
    await memory.consolidate();
    expect(readFileSync(path, "utf8")).toBe(FIXTURE);
  });

  it("keeps what consolidation did", async () => {
    const path = fileWith(FIXTURE);
    await fileMemory(path, { clock: new VirtualClock(), maxEntries: 1 }).consolidate();
    expect(await textsIn(path)).toEqual([TEXTS[0]]);
  });

  it("stops waiting for the lock on a signal, or at a deadline with the holder's name", async () => {
    const path = fileWith(FIXTURE);
    await holdLock(path);
    const waiting = fileMemory(path, { lockTimeoutMs: Infinity }).consolidate({ signal: AbortSignal.timeout(20) });
    await expect(waiting).rejects.toMatchObject({ name: "TimeoutError" });
    const error = await failureOf(fileMemory(path, { lockTimeoutMs: 1 }).store("tea"));
    expect(error.message).toContain(`process ${process.pid}`);
  });

  it("loses no entry when several processes store at once", async () => {
    const path = fileWith();
    const watcher = fileMemory(path);
    await watcher.store("first");
    const code = `${OPEN} console.log("ready");
      for await (const name of orders) {
        await Promise.all(Array.from({ length: 15 }, (_, index) => memory.store(name + index)));
        console.log("done");
      }`;
    const children = Array.from({ length: 5 }, () => startChild(code, path));
    await Promise.all(children.map((child) => child.nextLine()));
    for (const child of children) child.send(`from ${child.pid} number `);
    for (const child of children) expect(await child.nextLine()).toBe("done");
    expect(await watcher.list()).toHaveLength(76);
  });

  it("survives a kill in mid-write, and the next write clears up", async () => {
    const path = fileWith(FIXTURE);
    // The child's disk takes half of the new content and then hangs, wherever that content was going.
    const code = `
      import fs from "node:fs/promises";
      import { syncBuiltinESMExports } from "node:module";
      const { writeFile } = fs;
      fs.writeFile = async (file, data, options) => {
        if (!data.includes("doomed")) return writeFile(file, data, options);
        await writeFile(file, data.slice(0, data.length / 2), options);
        console.log("half written");
        for await (const _ of orders);
      };
      syncBuiltinESMExports();
      ${OPEN} await memory.store("acknowledged"); await memory.store("doomed");`;
    const child = startChild(code, path);
    expect(await child.nextLine()).toBe("half written");
    await child.kill();
    await fileMemory(path, { lockTimeoutMs: 1 }).store("after");
    expect(await textsIn(path)).toEqual([...TEXTS, "acknowledged", "after"]);
    expect(readdirSync(dirname(path))).toEqual(["memory.json"]);
  });
});
