import { isObject, type JsonValue } from "../../../core/json.js";
import type { ProviderToolPart } from "../../../core/messages.js";
import { filled, parseJson } from "../../http/wire-json.js";

/** The calls that Groq ran by itself. A stream gives each twice: when it begins, and with its result. */
export class ExecutedTools {
  readonly #entries = new Map<unknown, Record<string, unknown>>();

  /** Returns whether there were any. */
  add(list: unknown): boolean {
    const entries = Array.isArray(list) ? list.filter(isObject) : [];
    for (const entry of entries) {
      const key = entry.index ?? entry;
      this.#entries.set(key, { ...this.#entries.get(key), ...entry });
    }
    return entries.length > 0;
  }

  /** The calls have no ids of their own, so they get them from that of the completion. */
  build(completionId: string | undefined): ProviderToolPart[] {
    return Array.from(this.#entries.values(), ({ index: _, type, name, arguments: given, ...result }, position) => ({
      type: "provider_tool",
      callId: `${completionId ?? "executed"}_${position}`,
      name: filled(name) ?? filled(type) ?? "unnamed",
      input: ((typeof given === "string" ? parseJson(given) : undefined) ?? given ?? {}) as JsonValue,
      ...(Object.keys(result).length > 0 && { result: result as JsonValue }),
    }));
  }
}
