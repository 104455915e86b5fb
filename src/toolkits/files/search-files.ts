import { type AnyTool, ToolError, tool } from "../../index.js";
import { detectEncoding, requireEncoding } from "./detect-encoding.js";
import { excerptAround } from "./excerpt.js";
import { isAboutOneFile } from "./failures.js";
import { GLOB_SCHEMA } from "./glob.js";
import { linesOf } from "./lines.js";
import { Matcher } from "./matcher.js";
import { Omissions } from "./omissions.js";
import { withFile } from "./open-file.js";
import { Page } from "./page.js";
import type { Place, Root } from "./root.js";
import { walk } from "./walk.js";

const MAX_MATCHES = 100;
const MAX_LINE_CHARS = 1_000_000;

interface SearchInput {
  readonly pattern: string;
  readonly path?: string;
  readonly glob?: string;
  readonly ignore_case?: boolean;
}

interface Search {
  readonly start: Place;
  readonly matcher: Matcher;
  readonly page: Page;
  readonly cut: Omissions;
  readonly signal: AbortSignal;
}

export function searchFilesTool(root: Root): AnyTool {
  return tool({
    name: "search_files",
    description: "Find text in files. Gives file:line:text for each matching line.",
    input: {
      type: "object",
      properties: {
        pattern: { type: "string", minLength: 1, maxLength: 1_000, description: "Text or a regular expression" },
        path: { type: "string", description: "A folder or a file. Default: the whole project" },
        glob: GLOB_SCHEMA,
        ignore_case: { type: "boolean" },
      },
      required: ["pattern"],
      additionalProperties: false,
    },
    readOnly: true,
    paths: root.paths,
    execute: (input: SearchInput, { signal }) =>
      root.within(input.path ?? ".", (place) => searchAll(place, input, signal)),
  });
}

async function searchAll(start: Place, input: SearchInput, signal: AbortSignal): Promise<string> {
  const { pattern, notes } = compilePattern(input);
  const page = new Page(MAX_MATCHES);
  const unreadable = new Omissions("Could not read");
  const cut = new Omissions("Very long lines were searched only in part");
  const matcher = new Matcher(pattern, signal);
  let stop: string | undefined;
  try {
    for await (const entry of walk(start, { glob: input.glob, signal, onUnreadable: unreadable.add })) {
      const isNamed = entry.real === start.real;
      if (entry.kind !== "file" && !isNamed) continue;
      try {
        stop = await searchOne(entry, { start, matcher, page, cut, signal });
      } catch (error) {
        if (isNamed || !isAboutOneFile(error)) throw error;
        unreadable.add(entry);
      }
      if (stop) break;
    }
  } finally {
    await matcher.close();
  }
  if (stop && page.lines.length === 0) throw new ToolError(stop);
  const found = page.lines.length > 0 ? page.lines : ["No matches."];
  return [...found, ...(stop ? [`[${stop}]`] : []), ...notes, ...cut.notes, ...unreadable.notes].join("\n");
}

/** Resolves to the reason, if the whole search must stop. */
function searchOne(place: Place, { start, matcher, page, cut, signal }: Search): Promise<string | undefined> {
  return withFile(place, signal, async (file) => {
    const encoding = await (place.real === start.real ? requireEncoding(file) : detectEncoding(file));
    if (!encoding) return undefined;
    for await (const lines of linesOf(file, encoding, { maxChars: MAX_LINE_CHARS })) {
      const positions = await matcher.positions(lines.map((line) => line.text));
      if (!positions) return `The pattern is too slow, and the search stopped in ${place.name}. Use a simpler one.`;
      for (const [index, { number, text, isCut }] of lines.entries()) {
        if (isCut) cut.add(place);
        const position = positions[index] ?? -1;
        if (position >= 0 && !page.add(`${place.name}:${number}:${excerptAround(text, position)}`)) {
          return "There are more matches. Give a path, a glob or a more exact pattern.";
        }
      }
    }
    return undefined;
  });
}

function compilePattern({ pattern, ignore_case }: SearchInput): { pattern: RegExp; notes: string[] } {
  // Models bring `(?i)` from other dialects.
  const source = pattern.replace(/^\(\?i\)/, "");
  const flags = ignore_case || source !== pattern ? "i" : "";
  // Unicode mode knows `\p{L}`, and the other forgives a needless backslash.
  for (const mode of ["u", ""]) {
    try {
      return { pattern: new RegExp(source, flags + mode), notes: [] };
    } catch {}
  }
  return {
    pattern: new RegExp(source.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags),
    notes: ["[The pattern is not a valid regular expression, so it was taken as plain text.]"],
  };
}
