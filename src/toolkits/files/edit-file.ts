import { type AnyTool, ToolError, tool } from "../../index.js";
import { carryOut } from "./atomic-write.js";
import { FileFailure } from "./failures.js";
import { endingAt, joinApart, offsetIn, withEndingsOf, withLf } from "./line-endings.js";
import { describeAmbiguous, describeMissing, lineNumberAt } from "./mismatch.js";
import type { Place, Root } from "./root.js";
import { loadText, type Plan, requireUnits, shownText, unitsOf } from "./text-file.js";

interface EditInput {
  readonly path: string;
  readonly old_text: string;
  readonly new_text: string;
}

export function editFileTool(root: Root, needsApproval: boolean): AnyTool {
  return tool({
    name: "edit_file",
    description: "Replace one piece of text in a file. Read the file first.",
    input: {
      type: "object",
      properties: {
        path: { type: "string" },
        old_text: { type: "string", description: "Exact text that is in the file once" },
        new_text: { type: "string", description: "Text to put in its place" },
      },
      required: ["path", "old_text", "new_text"],
      additionalProperties: false,
    },
    needsApproval,
    paths: root.paths,
    execute: (input: EditInput, { signal }) =>
      root.within(input.path, async (place) => carryOut(await planEdit(place, input, signal), signal)),
  });
}

export async function planEdit(place: Place, input: EditInput, signal?: AbortSignal): Promise<Plan> {
  const oldText = withLf(input.old_text);
  if (oldText === "") throw new ToolError("old_text is empty. Give the text to replace, or use write_file.");
  const before = await loadText(place, signal);
  const { encoding, bytes } = before;
  const { mark, body } = unitsOf(before);
  const old = encoding.unitsOfText(oldText);
  const shown = withLf(body);
  // read_file ends the last line even if the file does not, so that newline may be in old_text.
  const ended = shown === "" || shown.endsWith("\n") ? shown : `${shown}\n`;
  const searched = old !== undefined && shown.includes(old) ? shown : ended;
  const at = old === undefined ? -1 : searched.indexOf(old);
  if (old === undefined || at < 0) throw new FileFailure(place.name, describeMissing(shownText(before), oldText));
  if (searched.includes(old, at + 1)) throw new FileFailure(place.name, describeAmbiguous(shownText(before), oldText));

  const fresh = requireUnits(withLf(input.new_text), encoding, place);
  const edited =
    searched === shown ? splice(body, at, old, fresh) : splice(body, at, old.slice(0, -1), fresh.replace(/\n$/, ""));
  // UTF-16 that was cut short ends in half a unit.
  const stray = bytes.subarray(encoding.bytesOfUnits(mark + body).length);
  const after = { bytes: Buffer.concat([encoding.bytesOfUnits(mark + edited), stray]), encoding };
  return { place, before, after, report: `Edited ${place.name} at line ${lineNumberAt(shown, at)}.` };
}

/** Rewrites only the part where the two texts differ, so the lines given as context keep their endings. */
function splice(body: string, at: number, old: string, fresh: string): string {
  const shorter = Math.min(old.length, fresh.length);
  let head = 0;
  while (head < shorter && old[head] === fresh[head]) head++;
  let tail = 0;
  while (tail < shorter - head && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  const start = offsetIn(body, at + head);
  const end = offsetIn(body, at + old.length - tail);
  const middle = withEndingsOf(body.slice(start, end), fresh.slice(head, fresh.length - tail), endingAt(body, start));
  return joinApart([body.slice(0, start), middle, body.slice(end)]);
}
