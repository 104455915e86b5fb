import { type AgentOptions, type AnyTool, handoff } from "steadyloop";
import type { Role } from "./facts.js";
import type { Life } from "./life.js";
import { faultyModel } from "./model.js";
import { callJsonSchema, callSchema } from "./schemas.js";

/** Each lacks a tool of its own, and `sales` can only be reached through `billing`. The first has no name. */
const ROLES: Record<string, { readonly lacks?: string; readonly next: readonly string[] }> = {
  "": { next: ["billing"] },
  billing: { lacks: "send", next: ["sales", "front"] },
  sales: { lacks: "peek", next: ["billing"] },
  front: { lacks: "put", next: ["billing"] },
};

/** The first agent's options, and what each agent's requests must have. */
export function drawTeam(
  life: Life,
  window: number,
  { handsOff, tools }: { readonly handsOff: boolean; readonly tools: readonly AnyTool<Life>[] },
  isAsked = life.random.chance(0.3),
): { readonly first: Pick<AgentOptions<Life>, "system" | "tools">; readonly roles: Record<string, Role> } {
  const promptOf = (name: string): string => `Do as asked of "${name}".`;
  const ownTools = (name: string) => tools.filter((tool) => tool.name !== ROLES[name]?.lacks);
  const nextOf = (name: string): readonly string[] => (handsOff ? (ROLES[name]?.next ?? []) : []);
  const optionsOf = (name: string): AgentOptions<Life> => ({
    ...(name === "billing" && { client: faultyModel(life, name, window) }),
    system: isAsked ? () => life.dawdle(100).then(() => promptOf(name)) : promptOf(name),
    tools: [
      ...ownTools(name),
      ...nextOf(name).map((to) => ({
        ...handoff({ name: to, description: to, options: () => optionsOf(to) }),
        // Its own schema would load a validator from the disk.
        input: callSchema,
        jsonSchema: callJsonSchema,
      })),
    ],
  });
  const roleOf = (name: string): Role => ({
    system: promptOf(name),
    tools: [...ownTools(name).map((tool) => tool.name), ...nextOf(name)],
  });
  const names = handsOff ? Object.keys(ROLES) : [""];
  return { first: optionsOf(""), roles: Object.fromEntries(names.map((name) => [name, roleOf(name)])) };
}
