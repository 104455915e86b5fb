import { type AnyTool, tool } from "../../index.js";
import { GLOB_SCHEMA, noFileFits } from "./glob.js";
import { withMatcher } from "./matcher.js";
import { Omissions } from "./omissions.js";
import { Page } from "./page.js";
import type { Place, Root } from "./root.js";
import { walk } from "./walk.js";

const MAX_ENTRIES = 200;

interface ListInput {
  readonly path?: string;
  readonly glob?: string;
}

export function listFilesTool(root: Root): AnyTool {
  return tool({
    name: "list_files",
    description: "List the files in a folder and its subfolders.",
    input: {
      type: "object",
      properties: { path: { type: "string", description: "Default: the whole project" }, glob: GLOB_SCHEMA },
      additionalProperties: false,
    },
    readOnly: true,
    paths: root.paths,
    execute: ({ path = ".", glob }: ListInput, { signal }) => root.within(path, (place) => list(place, glob, signal)),
  });
}

function list(start: Place, glob: string | undefined, signal: AbortSignal): Promise<string> {
  const page = new Page(MAX_ENTRIES);
  const unreadable = new Omissions("Could not read");
  const shown = (...notes: string[]): string => [...page.lines.sort(), ...notes, ...unreadable.notes].join("\n");
  return withMatcher(signal, async (matcher) => {
    const options = { glob, matcher, signal, onUnreadable: unreadable.add };
    for await (const entries of walk(start, options)) {
      const fits = entries.every(({ name, kind }) => page.add(kind === "folder" ? `${name}/` : name));
      if (!fits) return shown("[There are more. Give a subfolder or a glob.]");
    }
    if (page.lines.length > 0) return shown();
    return shown(glob ? `No files found. ${noFileFits(glob)}` : "No files found.");
  });
}
