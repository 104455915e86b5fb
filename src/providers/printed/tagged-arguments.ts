import { isObject } from "../../core/json.js";
import type { ToolSpec } from "../../core/model.js";
import { parseJson } from "../http/wire-json.js";
import { propertiesOf } from "../mend/schema-walk.js";
import { Cursor, UNREADABLE } from "./cursor.js";
import { readLiteral, scalarJson } from "./literal.js";
import { CALL_END, CALL_ENDS, GAP, MARK, NAMING_TAG, TRIM, WRAPPER } from "./tags.js";

/** How families name an argument. The groups are the name, and any further attributes. */
const KEYS = [
  // Qwen, Seed and Nemotron; with an attribute, DeepSeek, MiniMax and MiniCPM
  String.raw`<${TRIM}param(?:eter)?(?:=| name=)["']?([^<>"'\n]{1,256})["']?((?<=["']) [^<>\n]{0,64})?>`,
  // GLM and Hunyuan
  String.raw`<${TRIM}arg_key${TRIM}>([^<>]{1,256})</${TRIM}arg_key${TRIM}>\s*<${TRIM}arg_value${TRIM}>`,
  // Kimi K3
  String.raw`<\|open\|>argument key="([^<>"]{1,256})"([^<>]{0,64})<\|sep\|>`,
].map((source) => new RegExp(String.raw`\s*${source}`, "y"));

const NEXT_KEY = String.raw`<(?:${TRIM}(?:param|arg_key)|\|open\|>argument)`;
/** A value may itself hold such tags, so one counts only where markup goes on after it. Models also leave it out. */
const VALUE_END = new RegExp(
  [
    String.raw`(?:</${TRIM}(?:param(?:eter)?|arg_value)${TRIM}>|<\|close\|>argument<\|sep\|>)(?=\s*(?:${NEXT_KEY}|${CALL_ENDS}|$))`,
    "(?=<parameter=)",
    String.raw`(?=</function>(?:\s*(?:${CALL_ENDS}|${NAMING_TAG}|$)|${WRAPPER.source}))`,
  ].join("|"),
  "g",
);
const CDATA = /^<!\[CDATA\[(.*)\]\]>$/s;
const SAID_TO_BE_TEXT = /string="true"|type="string"/;

const ELEMENT = new RegExp(String.raw`${GAP}<([^\s<>/]{1,256})>`, "y");
const ELEMENT_END = new RegExp(String.raw`${GAP}</([^\s<>]{1,256})>`, "y");
const MAX_DEPTH = 64;

/**
 * Arguments with one tag each, as JSON text. Nothing without the call's closing tag: more might have followed.
 * `UNREADABLE` if something else stands in its place.
 */
export function readTaggedArguments(cursor: Cursor, tool: ToolSpec | undefined): string | undefined {
  const properties = propertiesOf(tool?.inputSchema ?? {});
  const fields: string[] = [];
  for (;;) {
    const field = readKeyed(cursor, properties) ?? readElement(cursor, (name) => properties[name], 0);
    if (!field) break;
    fields.push(`${JSON.stringify(field.name)}:${field.json}`);
  }
  if (cursor.take(CALL_END)) return `{${fields.join(",")}}`;
  return cursor.ended ? undefined : UNREADABLE;
}

interface Field {
  readonly name: string;
  readonly json: string;
}

function readKeyed(cursor: Cursor, properties: Record<string, unknown>): Field | undefined {
  const [tag, key, attributes = ""] = cursor.takeFirst(KEYS) ?? [];
  if (tag === undefined || key === undefined) return undefined;
  const start = cursor.at;
  const end = cursor.take(VALUE_END);
  if (!end) return void cursor.finish();
  const name = key.trim();
  const written = cursor.text.slice(start, end.index);
  const text = SAID_TO_BE_TEXT.test(attributes) ? written : CDATA.exec(written)?.[1];
  if (text !== undefined) return { name, json: JSON.stringify(text) };
  // Qwen puts each tag on a line of its own, and others sometimes do. Any other white space belongs to the value.
  const onOwnLines = tag.includes("<parameter=") || /^\r?\n/.test(written);
  return { name, json: valueJson(onOwnLines ? written.replace(/^\r?\n|\r?\n$/g, "") : written, properties[name]) };
}

/**
 * `<city>Oslo</city>`, as MiniMax M3 writes it. Only its mark tells a nested element from text that holds a tag.
 * Without the mark, the name must be one of the tool's.
 */
function readElement(cursor: Cursor, schemaOf: (name: string) => unknown, depth: number): Field | undefined {
  const [tag, name] = cursor.peek(ELEMENT) ?? [];
  if (tag === undefined || name === undefined || depth > MAX_DEPTH) return undefined;
  const schema = schemaOf(name);
  const mark = tag.includes(MARK) ? MARK : "";
  if (!mark && !isObject(schema)) return undefined;
  cursor.take(ELEMENT);
  if (!mark || !cursor.text.startsWith(MARK, cursor.at)) {
    return { name, json: valueJson(cursor.takeUntil(`${mark}</${name}>`), schema) };
  }
  const shape = isObject(schema) ? schema : {};
  const childSchema = (key: string): unknown => propertiesOf(shape)[key] ?? shape.items;
  const children: Field[] = [];
  const nextChild = (): Field | undefined => readElement(cursor, childSchema, depth + 1);
  for (let child = nextChild(); child; child = nextChild()) children.push(child);
  if (cursor.peek(ELEMENT_END)?.[1] !== name) return void cursor.finish();
  cursor.take(ELEMENT_END);
  return { name, json: nestedJson(children, schema) };
}

function nestedJson(children: readonly Field[], schema: unknown): string {
  const isObjectType = allows(schema, "object");
  if (children.length === 0 && !isObjectType && !allows(schema, "array")) return '""';
  if (!isObjectType && children.every(({ name }) => name === "item")) return `[${children.map(({ json }) => json)}]`;
  return `{${children.map(({ name, json }) => `${JSON.stringify(name)}:${json}`)}}`;
}

/** The format has no quotes, so only the schema can tell the text "1" from the number. */
function valueJson(value: string, schema: unknown): string {
  const json = literalJson(value.trim());
  const keepsText = json === undefined || (allows(schema, "string") && !(json === "null" && allows(schema, "null")));
  return keepsText ? JSON.stringify(value) : json;
}

/** Some templates write values as Python prints them. */
function literalJson(text: string): string | undefined {
  if (parseJson(text) !== undefined) return text;
  if (!/^[[{]/.test(text)) return /^[A-Z]/.test(text) ? scalarJson(text) : undefined;
  const cursor = new Cursor(text, 0);
  const json = readLiteral(cursor, "python");
  return cursor.ended && json !== UNREADABLE ? json : undefined;
}

function allows(schema: unknown, type: string): boolean {
  if (!isObject(schema)) return false;
  const members = schema.anyOf ?? schema.oneOf;
  return [schema.type].flat().includes(type) || (Array.isArray(members) && members.some((one) => allows(one, type)));
}
