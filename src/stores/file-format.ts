// A session's file: a header line, then one line a record with its number and checksum.
import { crc32 } from "node:zlib";
import { LoopError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { corruptError } from "./store-errors.js";

const FORMAT = "steadyloop.session";
const VERSION = 1;
const LINE_START = /^\{"n":(\d+),"crc":"([0-9a-f]{8})","record":/;
const NEWLINE = 0x0a;

interface SessionFile {
  readonly records: string[];
  readonly warnings: string[];
  /** Where the last sound line ends. */
  readonly soundBytes: number;
}

export function headerLine(id: string): string {
  return `${JSON.stringify({ format: FORMAT, version: VERSION, id })}\n`;
}

function checksum(record: string): string {
  return crc32(record).toString(16).padStart(8, "0");
}

export function recordLine(position: number, record: string): string {
  if (record.includes("\n"))
    throw new LoopError("invalid_input", `Record ${position} holds a line break. A record is one line of JSON text.`);
  return `{"n":${position},"crc":"${checksum(record)}","record":${record}}\n`;
}

function parsed(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** The id in the start of a file, unless it has no header, or is so short that it can be seen to have no record. */
export function idIn(start: Buffer, isWholeFile: boolean): string | undefined {
  const [first, second] = linesOf(start);
  if (isWholeFile && (!second || isCutShort(second.text, start[second.end - 1] === NEWLINE, 0))) return undefined;
  const header = parsed(first?.text ?? "");
  return isObject(header) && header.format === FORMAT && typeof header.id === "string" ? header.id : undefined;
}

/** Lines that are not blank. `trim` also takes off a carriage return and a byte-order mark. */
function* linesOf(bytes: Buffer): Generator<{ text: string; number: number; end: number }, undefined> {
  for (let start = 0, number = 1; start < bytes.length; number++) {
    const end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length;
    const text = bytes.toString("utf8", start, end).trim();
    if (text !== "") yield { text, number, end };
    start = end;
  }
}

export function parseSessionFile(sessionId: string, path: string, bytes: Buffer): SessionFile {
  if (bytes.length >= 2 && [0xfffe, 0xfeff].includes(bytes.readUInt16BE(0))) {
    throw corruptError(sessionId, `${path} was saved as UTF-16, and must be UTF-8`);
  }
  const records: string[] = [];
  let soundBytes = 0;
  const lines = linesOf(bytes);
  for (const { text, number, end } of lines) {
    const problem = soundBytes === 0 ? headerProblem(text) : takeRecord(text, records);
    if (!problem) {
      soundBytes = end;
      continue;
    }
    const what = soundBytes === 0 ? "the header" : `record ${records.length}`;
    const beganAsOurs = soundBytes > 0 || headerLine(sessionId).startsWith(text.replaceAll("\0", ""));
    const torn = beganAsOurs && isCutShort(text, bytes[end - 1] === NEWLINE, records.length) && lines.next().done;
    if (!torn) throw corruptError(sessionId, `${what}, on line ${number} of ${path}, ${problem}`);
    return {
      records,
      soundBytes,
      warnings: [`A write was cut off, so the torn ${what.replace("the ", "")} at the end of ${path} was dropped.`],
    };
  }
  return { records, soundBytes, warnings: [] };
}

/**
 * A write that was cut off leaves half a line, and nothing has depended on it. A whole line that is wrong may stand for
 * a side effect, so to drop it could repeat one. A line break alone proves nothing, because editors add one.
 */
function isCutShort(line: string, hasBreak: boolean, position: number): boolean {
  if (parsed(line) !== undefined || (hasBreak && line.endsWith("}"))) return false;
  const [start = "", , crc] = LINE_START.exec(line) ?? [];
  const onlyItsEndIsWrong = [-1, -2].some((end) => checksum(line.slice(start.length, end)) === crc);
  const runsIntoNextLine = line.includes(`{"n":${position + 1},"crc":"`);
  return !onlyItsEndIsWrong && !runsIntoNextLine;
}

function headerProblem(line: string): string | undefined {
  const header = parsed(line);
  if (!isObject(header) || header.format !== FORMAT || !Number.isInteger(header.version))
    return "is not that of a session";
  if (header.version === VERSION) return undefined;
  return `has format version ${header.version}, and this release reads version ${VERSION} (upgrade steadyloop)`;
}

function takeRecord(line: string, records: string[]): string | undefined {
  const [start, position, crc] = LINE_START.exec(line) ?? [];
  if (!start || !line.endsWith("}")) return "is not a record as the store writes one (it was damaged or reformatted)";
  const record = line.slice(start.length, -1);
  if (checksum(record) !== crc) return "does not match its checksum";
  if (Number(position) !== records.length) return `has the number ${position}, so a line is missing, repeated or moved`;
  records.push(record);
  return undefined;
}
