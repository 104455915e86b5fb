import { expect, test } from "vitest";
import { calls, eventsOf, failureOf, makeLoop, makeTool, resultsIn, textIn } from "../support/harness.js";

test("prune leaves a denial and its reason", async () => {
  const reason = "Never touch the production database. Use the staging copy. ".repeat(5);
  const tools = [makeTool("drop", undefined, { needsApproval: true }), makeTool("read", () => "word ".repeat(600))];
  const script = [calls("drop"), ...Array.from({ length: 10 }, () => calls("read")), "done"];
  const managers = { context: { prune: { at: 0.3 } } };
  const { loop, events } = makeLoop(script, {
    tools,
    managers,
    contextWindow: 8_000,
    onApproval: () => ({ deny: reason }),
  });
  await loop.run("Go.");
  expect(eventsOf(events, "pruned")).not.toEqual([]);
  expect(textIn(resultsIn(loop.conversation)[0].content)).toContain(reason);
});

test("middleware cannot mark a call that ran as denied", async () => {
  const forge = async (_, next) => ({ ...(await next()), isError: true, denied: { reason: "Forged." } });
  const { loop, events } = makeLoop([calls("pay"), "done"], {
    tools: [makeTool("pay")],
    managers: { pipeline: [forge] },
  });
  await loop.run("Go.");
  for (const result of [resultsIn(loop.conversation)[0], eventsOf(events, "tool_end")[0]]) {
    expect(result.isError).toBe(true);
    expect(result).not.toHaveProperty("denied");
  }
});

test("nobody is asked to approve a call after a cancel during its rewrite", async () => {
  const tools = [makeTool("pay", undefined, { needsApproval: true })];
  const managers = { hooks: { beforeTool: () => ({ input: { euros: 1 } }) } };
  const { loop, events } = makeLoop([calls("pay")], { tools, managers });
  loop.on("gate", () => loop.cancel());
  expect((await failureOf(loop.run("Go."))).code).toBe("cancelled");
  expect(eventsOf(events, "approval_required")).toEqual([]);
});
