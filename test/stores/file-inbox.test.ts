import { readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Inbox } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { expect, test } from "vitest";
import { built, scratchDirectory, startChild } from "../memory/processes.js";

const inboxIn = (directory: string) => fileStore(directory).inbox as Inbox;
const filesIn = (directory: string) => readdirSync(directory, { recursive: true, encoding: "utf8" }).sort();
const letter = (id: string) => ({ id, text: `"${id}"` });
const PARKED = { taken: true, parked: true };

test("nothing is made before the first letter, and only the indexes stay after the last", async () => {
  const parent = scratchDirectory();
  const store = fileStore(join(parent, "store"));
  const inbox = store.inbox as Inbox;
  const idle = [inbox.list("s"), inbox.due(), inbox.mark("s", "a", PARKED), inbox.remove("s", "a"), store.delete("s")];
  expect([await Promise.all(idle), filesIn(parent)]).toEqual([[[], [], false, false, false], []]);

  for (const id of ["s", "S"]) {
    await Promise.all(["b", "c", "a"].map((each) => inbox.put(id, letter(each), 3)));
    await inbox.mark(id, "c", PARKED);
  }
  expect((await inboxIn(join(parent, "store")).list("S")).map(({ id }) => id)).toEqual(["b", "c", "a"]);
  if (process.platform !== "win32")
    expect(filesIn(parent).filter((file) => statSync(join(parent, file)).mode & 0o077)).toEqual([]);
  for (const each of ["a", "b", "c"]) await inbox.remove("s", each);
  await store.delete("S");
  expect(filesIn(join(parent, "store"))).toEqual(["letters.due", "letters.parked"]);
});

test.each([
  ["s", { id: "../a", text: "{}" }],
  ["s", { id: "", text: "{}" }],
  ["s", { id: "a", text: '"\ud800"' }],
  ["", letter("a")],
])("a letter that could not be stored as it is gets refused (%#)", async (sessionId, bad) => {
  const directory = scratchDirectory();
  await expect(inboxIn(directory).put(sessionId, bad, 9)).rejects.toMatchObject({ code: "invalid_input" });
  expect(filesIn(directory)).toEqual([]);
});

test.each([
  ['"version":2', "newer release"],
  ["version", "damaged"],
])("a letter with %s in its header is refused, and troubles no other session", async (change, message) => {
  const directory = scratchDirectory();
  const inbox = inboxIn(directory);
  for (const id of ["S", "other"]) await inbox.put(id, letter(id), 9);
  const file = join(directory, filesIn(directory).find((name) => name.endsWith(".S")) as string);
  writeFileSync(file, readFileSync(file, "utf8").replace('"version":1', change));
  writeFileSync(join(directory, "letters.due", ".DS_Store"), "");
  await expect(inbox.list("S")).rejects.toMatchObject({
    code: "corrupt_session",
    message: expect.stringContaining(message),
  });
  expect(await inbox.due()).toContain("other");
});

test("separate stores on one directory keep to each id and to the limit", async () => {
  const directory = scratchDirectory();
  const puts = Array.from({ length: 12 }, (_, index) => inboxIn(directory).put("s", letter(`n${index % 6}`), 4));
  expect((await Promise.all(puts)).filter((outcome) => outcome === "added")).toHaveLength(4);
  expect(new Set((await inboxIn(directory).list("s")).map(({ id }) => id)).size).toBe(4);
  expect(filesIn(join(directory, "letters.due", "s")).map((name) => Number.parseInt(name, 10))).toEqual([1, 2, 3, 4]);
});

/** Stops before each call that can change a file, until it is told to go on. */
const STEPPER = `
  import fs from "node:fs/promises";
  import { syncBuiltinESMExports } from "node:module";
  const { fileStore } = await import(${built("node.js")});
  const lines = orders[Symbol.asyncIterator]();
  for (const name of ["mkdir", "open", "rename", "unlink", "rmdir"]) {
    const real = fs[name];
    fs[name] = async (...args) => {
      if (args[1] !== "r") { console.log(name); await lines.next(); }
      return real(...args);
    };
  }
  syncBuiltinESMExports();
  const { inbox } = fileStore(process.argv[1]);
  console.log(await inbox.put("s", { id: "a", text: '"frozen"' }, 9));`;

async function stoppedBeforeRename(directory: string) {
  const child = startChild(STEPPER, directory);
  while ((await child.nextLine()) !== "rename") child.send("go on");
  return child;
}

test("a put that froze before its last step holds nobody up, and adds no twin when it wakes", async () => {
  const directory = scratchDirectory();
  const child = await stoppedBeforeRename(directory);
  const inbox = inboxIn(directory);
  expect([await inbox.put("s", letter("b"), 9), await inbox.put("s", letter("a"), 9)]).toEqual(["added", "added"]);
  await inbox.remove("s", "b");
  child.send("go on\n".repeat(20));
  let line: string | undefined;
  do line = await child.nextLine();
  while (line && !/added|exists/.test(line));
  expect([line, await inbox.list("s")]).toMatchObject(["exists", [letter("a")]]);
});

test("a put that was killed leaves no letter, and its draft is swept away later", async () => {
  const directory = scratchDirectory();
  await (await stoppedBeforeRename(directory)).kill();
  const inbox = inboxIn(directory);
  expect([await inbox.list("s"), await inbox.due()]).toEqual([[], []]);
  utimesSync(join(directory, filesIn(directory).at(-1) as string), 1_000, 1_000);
  expect([await inbox.due(), filesIn(directory)]).toEqual([[], ["letters.due"]]);
});
