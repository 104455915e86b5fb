import type { Memory, MemoryChooser } from "../core/memory.js";
import * as s from "../core/shape.js";
import { type Tool, tool } from "../tools/tool.js";

const memoryShape = s.object({ store: s.func });

/** The tool `remember`, with which the model stores an entry. Spread it to add `needsApproval` or change its name. */
export function rememberTool(memory: Pick<Memory, "store">): Tool<{ text: string }, string>;
/** With a function, as in `managers.memory`, each call stores in the memory that it picks. */
export function rememberTool<Context>(memory: MemoryChooser<Context>): Tool<{ text: string }, string, Context>;
export function rememberTool(memory: Pick<Memory, "store"> | MemoryChooser): Tool<{ text: string }, string> {
  if (typeof memory !== "function") s.check(memory, memoryShape, "memory");
  return tool({
    name: "remember",
    description:
      "Save one lasting fact, preference or decision for later conversations. It is found again by its keywords, " +
      "so write a short sentence that names its subject. Never save secrets.",
    input: {
      type: "object",
      properties: { text: { type: "string", description: "The fact, complete without this conversation" } },
      required: ["text"],
      additionalProperties: false,
    },
    async execute({ text }, { context }) {
      const chosen = typeof memory === "function" ? await memory({ context }) : memory;
      if (!chosen) throw new Error("This conversation has no memory, so nothing was saved.");
      await chosen.store(text as string);
      return "Remembered.";
    },
  });
}
