import { BareLoop, type Profile, tool } from "steadyloop";
import { openai } from "steadyloop/openai";
import { type Arm, MAX_TURNS, SAMPLING } from "./arm.js";

export function steadyloopArm(profile: Profile): Arm {
  return async ({ task, world, seed, model, baseURL, probe, fetch }) => {
    const loop = new BareLoop({
      client: openai({ model, baseURL, fetch, probe }),
      tools: task.tools.map(({ run, ...declared }) => tool({ ...declared, execute: (value) => run(value, world) })),
      settings: { ...SAMPLING, seed },
      contextWindow: world.windowTokens,
      turnMode: "nonStreaming",
      profile,
    });
    try {
      const run = await loop.run(task.prompt, { maxTurns: MAX_TURNS, ...(task.output && { output: task.output }) });
      return { text: run.text, output: run.status === "completed" ? run.output : undefined };
    } finally {
      await loop.close();
    }
  };
}
