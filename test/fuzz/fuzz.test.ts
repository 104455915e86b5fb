import { expect, test } from "vitest";
import { fuzzCase } from "./fuzz-case.js";

test("damaged replies cause no crash, hang or invalid request", async () => {
  const endings = new Set<string>();
  let callsRun = 0;
  for (let seed = 1; seed <= 150; seed++) {
    const result = await fuzzCase(seed);
    expect(result.faults, `npm run fuzz -- --seed ${seed}`).toEqual([]);
    endings.add(result.ending);
    callsRun += result.callsRun;
  }
  // Damage that no reply survived, or that every one did, would test little.
  expect([...endings]).toEqual(expect.arrayContaining(["completed", "provider"]));
  expect(callsRun).toBeGreaterThan(75);
});

test("a seed repeats its case exactly", async () => {
  const [first, second]: [string[], string[]] = [[], []];
  await fuzzCase(7, (what) => first.push(what));
  await fuzzCase(7, (what) => second.push(what));
  expect(second).toEqual(first);
});

test.each([
  ["a paused turn of text alone", 105_570],
  ["an item whose id is no string", 112_016],
])("%s leaves a valid request", async (_, seed) => {
  expect((await fuzzCase(seed)).faults).toEqual([]);
});
