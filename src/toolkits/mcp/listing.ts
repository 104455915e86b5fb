import type { JsonSchema } from "../../index.js";
import { type Fields, fieldsOf, stringOf } from "./fields.js";

/** What is used of a server's description of a tool. */
export interface ListedTool {
  readonly name: string;
  readonly description: string;
  readonly inputSchema: JsonSchema;
  readonly readOnlyHint: boolean;
}

const MAX_PAGES = 1_000;

/** Reads each entry by itself, where the official client refuses a whole list for one odd tool. */
export async function readAllPages(
  fetchPage: (cursor: string | undefined) => Promise<Fields>,
  warn: (problem: string) => void,
): Promise<ListedTool[]> {
  const tools = new Map<string, ListedTool>();
  const cursors = new Set<string>();
  let cursor: string | undefined;
  while (true) {
    const page = await fetchPage(cursor);
    if (!Array.isArray(page.tools)) throw new Error("Its answer to tools/list holds no list of tools.");
    for (const tool of page.tools.map(readTool)) {
      if (!tool.name) warn("lists a tool without a name, which is left out.");
      else if (!tools.has(tool.name)) tools.set(tool.name, tool);
    }
    cursor = stringOf(page.nextCursor);
    if (!cursor) break;
    if (cursors.has(cursor) || cursors.add(cursor).size >= MAX_PAGES) {
      warn("has a list of tools that never ends, so some may be missing.");
      break;
    }
  }
  // A server may list them in another order each time it starts, and the tools are the start of a cached prompt.
  return [...tools.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

function readTool(entry: unknown): ListedTool {
  const { name, title, description, inputSchema, annotations } = fieldsOf(entry);
  return {
    name: stringOf(name).toWellFormed(),
    description: stringOf(description) || stringOf(title),
    inputSchema: { type: "object", ...fieldsOf(inputSchema) },
    readOnlyHint: fieldsOf(annotations).readOnlyHint === true,
  };
}
