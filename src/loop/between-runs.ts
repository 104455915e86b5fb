// What the host may change in a session with no request to the model.
import { LoopError } from "../core/errors.js";
import { type JsonObject, sealed } from "../core/json.js";
import type { MessageInput } from "../core/messages.js";
import * as s from "../core/shape.js";
import { keptBy } from "../machine/rewrite.js";
import type { Session } from "../session/session.js";
import { cutOf } from "../views/said.js";
import type { Driver } from "./driver.js";
import { toAppended } from "./input.js";

/** Each change stores the whole of it, and each listing reads it. */
const MAX_METADATA_CHARS = 65_536;

export async function append(driver: Driver, given: MessageInput | readonly MessageInput[]): Promise<void> {
  const { session } = driver;
  driver.assertNoOpenRun("append messages");
  const messages = session.ids.freed(toAppended(given, () => session.ids.next("message")));
  if (messages.length > 0) void session.record({ type: "append", messages });
  await session.flush();
}

export function rewind(driver: Driver, length: number): number {
  const { session } = driver;
  driver.assertNoOpenRun("rewind");
  s.check(length === Infinity ? 0 : length, s.count, "length");
  const kept = keptBy(session.state, length);
  const removed = session.state.log.length - kept;
  if (removed > 0) void session.record({ type: "rewind", length: kept, cut: cutOf(session.state, kept), removed });
  return removed;
}

export async function setMetadata(session: Session, patch: Readonly<Record<string, unknown>>): Promise<void> {
  session.journal?.assertSound();
  s.check(patch, s.anyObject, "metadata");
  const metadata = sealed({ ...session.machine.metadata, ...patch }) as JsonObject;
  const text = JSON.stringify(metadata);
  if (text.length > MAX_METADATA_CHARS) {
    throw new LoopError(
      "invalid_input",
      `The metadata would have ${text.length} characters as JSON, and the limit is ${MAX_METADATA_CHARS}. Keep large data elsewhere.`,
    );
  }
  if (text !== JSON.stringify(session.machine.metadata)) void session.record({ type: "metadata", metadata });
  await session.flush();
}
