import { agentTool, BareLoop, type ModelRequest, memoryStore } from "steadyloop";
import { fileStore } from "steadyloop/node";
import { expect, onTestFinished, test } from "vitest";
import { scratchDirectory } from "../memory/processes.js";
import { deferred, makeClient, makeTool, resultsIn, textIn } from "../support/harness.js";

const several = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

test.each([
  ["the temp directory", () => undefined],
  ["memoryStore", memoryStore],
  ["fileStore", () => fileStore(scratchDirectory())],
])("8 sub-agents with 5 cut outputs each can read them all, in %s", async (_, makeStore) => {
  const dump = makeTool("dump", (input) => `${"a ".repeat(400)}end of ${input.index}`, { maxOutputChars: 300 });
  const allHaveCut = deferred();
  let waiting = 0;
  const client = makeClient(async ({ messages }: ModelRequest) => {
    const results = resultsIn(messages);
    if (results.length === 0) return { calls: several(5, (index) => ({ name: "dump", input: { index } })) };
    if (results.length > 5)
      return results
        .slice(5)
        .map(({ content }) => textIn(content))
        .join();
    if (++waiting === 8) allHaveCut.resolve();
    await allHaveCut.promise;
    return { calls: results.map(({ callId }) => ({ name: "read_cut_output", input: { cut: callId, offset: 800 } })) };
  });
  const options = {
    client: makeClient([
      { calls: several(8, (index) => ({ name: "helper", input: { task: `Task ${index}` } })) },
      "Done.",
    ]),
    tools: [agentTool({ name: "helper", description: "Helps.", options: { client, tools: [dump] } })],
  };
  const store = makeStore();
  const loop = store ? await BareLoop.open({ ...options, store }) : new BareLoop(options);
  onTestFinished(() => loop.close());
  const reports = resultsIn((await loop.run("Go.")).messages).map(({ content }) => textIn(content));
  expect(reports).toEqual(Array(8).fill(several(5, (index) => `end of ${index}`).join()));
});
