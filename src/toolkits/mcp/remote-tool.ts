import { type AnyTool, tool } from "../../index.js";
import { toParts } from "./content.js";
import { forgivingSchema } from "./input-schema.js";
import type { ListedTool } from "./listing.js";
import type { McpToolInfo, McpToolsOptions } from "./options.js";
import type { Server } from "./server.js";

/** A server's tool, offered to the model under `name`. Throws if no model could call it. */
export function remoteTool(name: string, listed: ListedTool, server: Server, options: McpToolsOptions): AnyTool {
  const { needsApproval, trustReadOnlyHints: trusted = false, timeoutMs } = options;
  const readOnly = listed.readOnlyHint && (typeof trusted === "boolean" ? trusted : trusted.includes(server.name));
  const info: McpToolInfo = Object.freeze({ server: server.name, name: listed.name, readOnly });
  return tool({
    name,
    description: listed.description,
    input: forgivingSchema(listed.inputSchema),
    jsonSchema: listed.inputSchema,
    readOnly,
    timeoutMs,
    needsApproval: typeof needsApproval === "function" ? (input) => needsApproval(info, input) : needsApproval,
    execute: async (input, context) => toParts(await server.call(listed, input, context)),
  });
}
