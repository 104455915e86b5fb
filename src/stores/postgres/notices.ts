/*
 * What goes through NOTIFY. A batch is JSON, which has neither NUL nor half a surrogate pair. It is cut into payloads
 * of one transaction, and Postgres delivers those together and in order. Each begins with how many are to follow, which
 * also keeps Postgres from dropping one as a duplicate.
 */
import { createHash } from "node:crypto";
import * as s from "../../core/shape.js";

export type Notice = readonly [sessionId: string, text: string];

export interface Batch {
  /** Its publisher may have lost some before these. */
  readonly gap: boolean;
  readonly notices: readonly Notice[];
}

const batchShape = s.object({
  gap: s.boolean,
  notices: s.array(
    s.all(
      s.array(s.string),
      s.is("a pair", (notice) => (notice as string[]).length === 2),
    ),
  ),
});
/** A payload must be under 8,000 bytes, and a code point has up to four. */
const PIECE = /.{1,1990}/gsu;

/** The names of channels are common to a database, and no longer than a schema's. */
export function channelNameOf(schemaName: string): string {
  return `steadyloop_${createHash("sha256").update(schemaName).digest("hex").slice(0, 32)}`;
}

export function payloadsOf(batch: Batch): string[] {
  const pieces = JSON.stringify(batch).match(PIECE) ?? [];
  return pieces.map((piece, index) => `${pieces.length - 1 - index} ${piece}`);
}

/** For the payloads of one connection. What it cannot read counts as a gap. */
export function batchReader(onBatch: (batch: Batch) => void): (payload: string) => void {
  let text = "";
  return (payload) => {
    text += payload.slice(payload.indexOf(" ") + 1);
    if (Number.parseInt(payload, 10) > 0) return;
    const batch = parseBatch(text);
    text = "";
    onBatch(batch ?? { gap: true, notices: [] });
  };
}

function parseBatch(text: string): Batch | undefined {
  try {
    const batch: Batch = JSON.parse(text);
    return batchShape(batch) ? undefined : batch;
  } catch {
    return undefined;
  }
}
