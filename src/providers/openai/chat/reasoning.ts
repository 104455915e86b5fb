import { isObject, type JsonValue } from "../../../core/json.js";
import type { ReasoningPart } from "../../../core/messages.js";
import { filled } from "../../http/wire-json.js";
import { providerData } from "../provider-data.js";

/** The kinds of `reasoning_details` entry that are streamed in pieces, and the field that grows. */
const GROWING_FIELD = new Map<unknown, string>([
  ["reasoning.text", "text"],
  ["reasoning.summary", "summary"],
]);

/** The readable text in some `reasoning_details`. */
export function textInDetails(pieces: readonly unknown[]): string {
  return pieces.map((piece) => (isObject(piece) && filled(piece[GROWING_FIELD.get(piece.type) ?? ""])) || "").join("");
}

/** Gathers a reply's reasoning, and what is needed to send it back. */
export class ReasoningAssembler {
  #text = "";
  #field: string | undefined;
  readonly #details: Record<string, unknown>[] = [];

  /** Without `field`, the text came in the details alone, and goes back only there. */
  add(field: string | undefined, text: string): void {
    this.#field ??= field;
    this.#text += text;
  }

  get cameInField(): boolean {
    return this.#field !== undefined;
  }

  addDetails(pieces: readonly unknown[]): void {
    for (const piece of pieces.filter(isObject)) {
      const last = this.#details.at(-1);
      const field = GROWING_FIELD.get(piece.type);
      if (!field || !last || last.type !== piece.type || last.index !== piece.index || filled(last.signature)) {
        this.#details.push(piece);
        continue;
      }
      // A signature covers the whole block, so the pieces must go back as one.
      last[field] = (filled(last[field]) ?? "") + (filled(piece[field]) ?? "");
      if (filled(piece.signature)) last.signature = piece.signature;
    }
  }

  /** The signed blocks of a reply that did not finish may be incomplete, and are dropped. */
  build(model: string, finished: boolean): ReasoningPart[] {
    const details = finished && this.#details.length > 0 ? (this.#details as JsonValue) : undefined;
    const field = this.#field;
    if (!field && !details) return [];
    const provenance = { ...(field && { field }), ...(details && { details }) };
    return [{ type: "reasoning", text: this.#text, providerData: providerData(model, provenance) }];
  }
}
