import { messageOf } from "../core/errors.js";
import * as s from "../core/shape.js";
import type { Feed } from "../machine/feeds.js";
import { LoopMachine } from "../machine/machine.js";
import { corruptError } from "../stores/store-errors.js";

const FORMAT = "steadyloop.journal";
const VERSION = 1;
const headerShape = s.object({ format: s.oneOf(FORMAT), version: s.positive });

/** Record 0 of every session. The others are its feeds. */
export const JOURNAL_HEADER = JSON.stringify({ format: FORMAT, version: VERSION });

/** Applies a session's feeds to a new machine. `onFeed` sees it after each, with that record's number. */
export function replay(
  sessionId: string,
  records: readonly string[],
  onFeed?: (machine: LoopMachine, feed: Feed, position: number) => void,
): LoopMachine {
  const machine = new LoopMachine(sessionId);
  for (const [position, record] of records.entries()) {
    try {
      const value = JSON.parse(record);
      if (position === 0) checkHeader(value);
      else {
        machine.apply(value);
        onFeed?.(machine, value, position);
      }
    } catch (error) {
      throw corruptError(sessionId, `record ${position} is not valid (${messageOf(error).replace(/\.$/, "")})`);
    }
  }
  return machine;
}

function checkHeader(header: { version: number }): void {
  s.check(header, headerShape, "header");
  if (header.version > VERSION) {
    throw new Error(
      `the journal has format version ${header.version}, and this release reads up to ${VERSION}: upgrade steadyloop`,
    );
  }
}
