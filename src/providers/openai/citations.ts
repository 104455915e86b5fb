import { isObject } from "../../core/json.js";
import type { SourcePart } from "../../core/messages.js";
import { filled } from "../http/wire-json.js";

/** The sources that a reply cites, each once, in the order in which they came. */
export class Citations {
  readonly #sources = new Map<string, SourcePart>();

  get parts(): SourcePart[] {
    return [...this.#sources.values()];
  }

  /** Takes annotations of either API, and the bare addresses and search results that Perplexity and xAI list. */
  add(list: unknown): void {
    if (!Array.isArray(list)) return;
    for (const entry of list) {
      const cited = isObject(entry) ? (entry.url_citation ?? entry) : { url: entry };
      if (!isObject(cited)) continue;
      const url = filled(cited.url);
      const title = filled(cited.title) ?? filled(cited.filename);
      const key = url ?? title;
      if (key === undefined || this.#sources.get(key)?.title) continue;
      this.#sources.set(key, { type: "source", ...(url && { url }), ...(title && { title }) });
    }
  }
}
