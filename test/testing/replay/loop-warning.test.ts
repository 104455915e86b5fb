import { BareLoop, memoryStore, tool } from "steadyloop";
import { replaySession, scriptedClient } from "steadyloop/testing";
import { expect, test } from "vitest";

const look = tool({ name: "look", readOnly: true, execute: () => "data ".repeat(150) });

test("a replay makes room for the warning of a loop where the run did", async () => {
  let putOff = 0;
  for (let contextWindow = 700; contextWindow <= 1_100; contextWindow += 40) {
    const [store, agent] = [
      memoryStore(),
      { tools: [look], contextWindow, managers: { contributors: [() => "Be brief."] } },
    ];
    const client = scriptedClient([...Array(3).fill({ calls: [{ name: "look", input: {} }] }), "Done."]);
    const loop = await BareLoop.open({ ...agent, client, store, sessionId: "s" });
    await loop.run("Look until you see it.");
    await loop.close();
    if (/"findings".*"defer"/s.test(`${(await store.read("s"))?.records}`)) putOff++;
    expect((await replaySession(store, "s", agent)).differences).toEqual([]);
  }
  expect(putOff).toBeGreaterThan(0);
});
