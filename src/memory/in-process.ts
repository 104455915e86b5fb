import * as s from "../core/shape.js";
import {
  type Entries,
  type KeywordMemory,
  keywordMemory,
  type MemoryOptions,
  memoryOptionShapes,
  type Shelf,
} from "./keyword-memory.js";

/** A memory that lasts as long as the process. Any number of loops can share it. */
export function inProcessMemory(options: MemoryOptions = {}): KeywordMemory {
  s.check(options, s.options({}, memoryOptionShapes), "inProcessMemory() options");
  let entries: Entries = [];
  const shelf: Shelf = {
    read: async () => entries,
    async update(change) {
      entries = change(entries);
    },
  };
  return keywordMemory(shelf, options);
}
