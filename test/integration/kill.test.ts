import { expect, test } from "vitest";
import { killInboxUsers } from "./killed-inbox-users.js";
import { killLoops } from "./killed-loops.js";

const FILES = new URL("../fixtures/file-store.mjs", import.meta.url).href;

test("a process killed 200 times finishes its task, repeats no side effect and loses no result", async () => {
  const { unknown, runAgain } = await killLoops(FILES, 200);
  expect(Math.min(unknown, runAgain), "kills that fell inside a call").toBeGreaterThan(5);
}, 300_000);

test("processes that share an inbox, and are killed 24 times, lose, repeat and reorder no letter", async () => {
  await killInboxUsers(FILES, 8);
});
