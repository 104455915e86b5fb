import type { AnyTool } from "../../index.js";
import { UTF_8 } from "./encodings.js";
import { FileFailure, systemCode } from "./failures.js";
import { endingAt, withEndingsOf } from "./line-endings.js";
import type { Place } from "./root.js";
import { loadText, type Plan, requireUnits, unitsOf, withSureEncoding } from "./text-file.js";
import { type WriterSetup, writerTool } from "./writer.js";

interface WriteInput {
  readonly path: string;
  readonly content: string;
}

export function writeFileTool(setup: WriterSetup): AnyTool {
  return writerTool(setup, planWrite, {
    name: "write_file",
    description: "Create a text file, or replace all of its text. To change only a part, use edit_file.",
    input: {
      type: "object",
      properties: { path: { type: "string" }, content: { type: "string" } },
      required: ["path", "content"],
      additionalProperties: false,
    },
    idempotent: true,
  });
}

/** The model cannot see a file's encoding, mark or line endings, so it cannot have meant to change them. */
export async function planWrite(place: Place, { path, content }: WriteInput, signal?: AbortSignal): Promise<Plan> {
  if (path.endsWith("/")) throw new FileFailure(path, "names a folder. Add a file name: its folders are made for you.");
  const before = await loadText(place, signal).catch((error: unknown) => {
    if (systemCode(error) !== "ENOENT") throw error;
    return undefined;
  });
  const encoding = before?.encoding ?? UTF_8;
  const { mark, body } = before ? unitsOf(before) : { mark: "", body: "" };
  const units = requireUnits(mark ? content.replace(/^\ufeff/, "") : content, encoding, place);
  const ended = units.includes("\r") ? units : withEndingsOf(body, units, endingAt(body, 0));
  const bytes = encoding.bytesOfUnits(mark + ended);
  const report = `${before ? "Replaced" : "Created"} ${place.name}.`;
  return withSureEncoding({ place, before, after: { bytes, encoding }, report });
}
