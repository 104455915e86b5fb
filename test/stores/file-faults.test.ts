import { execFile, spawnSync } from "node:child_process";
import { readdirSync, readFileSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { fileStore } from "steadyloop/node";
import { expect, onTestFinished, test, vi } from "vitest";
import { ID, storeWith } from "../durability/stored.js";
import { built, scratchDirectory, startChild } from "../memory/processes.js";
import { PAGED } from "./built-in.js";

async function failOnce(...methods: string[]): Promise<void> {
  const handle = await open(process.execPath);
  await handle.close();
  for (const method of methods) {
    const spy = vi.spyOn(Object.getPrototypeOf(handle), method).mockRejectedValueOnce(new Error("i/o error"));
    onTestFinished(() => spy.mockRestore());
  }
}

test.each([
  ["the first", [], ["datasync"]],
  ["the first, whose directory was not synced", [], ["sync"]],
  ["a later one", ["{}"], ["datasync"]],
  ["one that could not be cut back at once", ["{}"], ["datasync", "truncate"]],
])("an append that failed can be tried again: %s", async (_, earlier, methods) => {
  const store = await storeWith(earlier, fileStore(scratchDirectory()));
  const writer = await store.open(ID, PAGED);
  await failOnce(...methods);
  await expect(writer.append(earlier.length, ["[1]", "[2]"])).rejects.toThrow("i/o error");
  await writer.append(earlier.length, ["[1]", "[2]"]);
  await writer.append(earlier.length + 2, ["[3]"]);
  const records = [...earlier, "[1]", "[2]", "[3]"];
  expect(await writer.pages?.read(0, 9)).toEqual(records);
  await writer.close();
  expect(await store.read(ID)).toEqual({ records, warnings: [] });
});

const KILLED_IN_FIRST_APPEND = `
  import { open } from "node:fs/promises";
  import { fileStore } from ${built("node.js")};
  const writer = await fileStore(process.argv[1]).open("${ID}");
  await writer.saveOutput("call", "text");
  const handle = await open(process.execPath);
  await handle.close();
  Object.getPrototypeOf(handle).appendFile = async function (bytes) {
    await this.write(bytes.subarray(0, bytes.length / 2));
    console.log("half");
    process.kill(process.pid, "SIGKILL");
  };
  await writer.append(0, Array(100).fill("{}"));`;

test("a kill in the middle of the first append leaves no session, and nothing for the next one", async () => {
  const directory = scratchDirectory();
  const child = startChild(KILLED_IN_FIRST_APPEND, directory);
  expect(await child.nextLine()).toBe("half");
  await child.exited;
  const store = fileStore(directory);
  expect([await store.read(ID), await store.list()]).toEqual([undefined, []]);
  const writer = await store.open(ID);
  expect([writer.records, writer.warnings, await writer.loadOutput?.("call")]).toEqual([[], [], undefined]);
  await writer.close();
  expect(readdirSync(directory)).toEqual([]);
});

const ON_A_FULL_DISK = `
  import { spawnSync } from "node:child_process";
  import { readdirSync, rmSync, writeFileSync } from "node:fs";
  import { fileStore } from ${built("node.js")};
  const directory = process.argv[1];
  const store = fileStore(directory);
  const codeOf = (work) => work.catch((error) => error.cause?.code ?? error.code);
  let fillers = 0;
  const fill = () => {
    for (const size of JSON.parse(process.argv[2])) try { for (;;) writeFileSync(directory + "/filler-" + fillers++, Buffer.alloc(size)); } catch {}
  };
  const writers = {};
  for (const id of ["closed", "dead", "live"]) {
    writers[id] = await store.open(id, { paged: true });
    await writers[id].append(0, ["{}"]);
    await writers[id].saveOutput("call", "text");
    await writers[id].pages.saveCheckpoint({ position: 1, text: "text" });
    if (id !== "live") await writers[id].close();
  }
  const opening = 'await (await import(${built("node.js")})).fileStore(process.argv[1]).open("dead")';
  spawnSync(process.execPath, ["--input-type=module", "-e", opening, directory]);

  const seen = {};
  const large = JSON.stringify("x".repeat(9_000));
  fill();
  seen.open = await codeOf(store.open("new"));
  seen.append = await codeOf(writers.live.append(1, [large]));
  seen.checkpoint = await codeOf(writers.live.pages.saveCheckpoint({ position: 1, text: large }));
  for (const id of ["live", "closed", "dead", "new"]) {
    fill();
    seen[id] = await codeOf(store.delete(id));
  }
  for (const name of readdirSync(directory)) if (name.startsWith("filler")) rmSync(directory + "/" + name);
  await writers.live.append(1, [large]);
  await writers.live.close();
  const { pages } = await store.read("live", { paged: true });
  console.log(JSON.stringify({ ...seen, length: pages.length, kept: pages.checkpoint.text, files: readdirSync(directory).sort() }));`;

/** Runs a command with a small file system at `$0`, which only that command sees. */
const SMALL_DISK = [
  "--map-root-user",
  "--mount",
  "sh",
  "-c",
  'mount -t tmpfs -o "$1" tmpfs "$0" && shift && exec "$@"',
];
const canMount = spawnSync("unshare", [...SMALL_DISK, tmpdir(), "size=1m", "true"]).status === 0;

test.skipIf(!canMount).each([
  ["bytes", "size=256k", "[2000000]"],
  ["files", "size=256k,nr_inodes=40", "[2000000, 0]"],
])("on a disk with no room for more %s, delete works and respects a writer", async (_, options, fillerSizes) => {
  const directory = scratchDirectory();
  const node = [process.execPath, "--input-type=module", "-e", ON_A_FULL_DISK, directory, fillerSizes];
  const { stdout } = await promisify(execFile)("unshare", [...SMALL_DISK, directory, options, ...node]);
  expect(JSON.parse(stdout)).toEqual({
    ...{ open: "ENOSPC", append: "ENOSPC", checkpoint: "ENOSPC" },
    ...{ live: "session_locked", closed: true, dead: true, new: false },
    ...{ length: 2, kept: "text", files: ["live.checkpoint", "live.jsonl", "live.outputs"] },
  });
});

test("a delete on a full disk that was killed halfway is finished, and somebody's own lock file is left alone", async () => {
  const directory = scratchDirectory();
  const store = await storeWith(["{}"], fileStore(directory));
  renameSync(join(directory, `${ID}.jsonl`), join(directory, `${ID}.lock`));
  await storeWith(["[]"], store);
  expect((await store.read(ID))?.records).toEqual(["[]"]);
  writeFileSync(join(directory, "yarn.lock"), "mine");
  await expect(store.open("yarn")).rejects.toMatchObject({ code: "store" });
  expect(readFileSync(join(directory, "yarn.lock"), "utf8")).toBe("mine");
});

test("sessions of one millisecond are listed by id, and a query pages through them", async () => {
  const directory = scratchDirectory();
  const store = fileStore(directory);
  const ids = ["B", "a", "b", "\uff5e", "🙂"];
  for (const id of ids) {
    const writer = await store.open(id);
    await writer.append(0, ["{}"]).finally(writer.close);
  }
  for (const name of readdirSync(directory)) utimesSync(join(directory, name), 1_000, 1_000);
  const all = await store.list();
  expect(all.map(({ id }) => id)).toEqual(ids);
  for (const [index, after] of all.entries())
    expect(await store.list({ after, limit: 2 })).toEqual(all.slice(index + 1, index + 3));
});
