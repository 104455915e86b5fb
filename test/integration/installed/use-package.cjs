// Arguments: a model's URL, a directory for sessions, and the entry points to load.
const { existsSync } = require("node:fs");

/** Takes a tool turn in a stored session, then opens the session again and goes on. */
module.exports = async function usePackage(load) {
  const [baseURL, directory, ...entryPoints] = process.argv.slice(2);
  const exported = {};
  for (const name of entryPoints) exported[name] = Object.keys(await load(name)).sort();

  const { BareLoop, tool } = await load("steadyloop");
  const { openai } = await load("steadyloop/openai");
  const { fileStore } = await load("steadyloop/node");
  const double = tool({
    name: "double",
    input: { type: "object", properties: { n: { type: "number" } }, required: ["n"] },
    execute: ({ n }, { tempDir }) => ({ doubled: n * 2, hasTempDir: existsSync(tempDir) }),
  });

  const answers = [];
  for (const input of ["Double 21.", "What was it?"]) {
    const client = openai({ model: "mock", baseURL });
    const loop = await BareLoop.open({ client, tools: [double], store: fileStore(directory), sessionId: "kept" });
    answers.push((await loop.run(input)).text);
    await loop.close();
  }
  return { node: process.versions.node, exported, answers };
};
