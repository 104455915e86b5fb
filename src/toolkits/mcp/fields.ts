// A server's JSON is read field by field, and a field of the wrong type counts as empty.

import { isObject } from "../../core/json.js";

export type Fields = Readonly<Record<string, unknown>>;

export function fieldsOf(value: unknown): Fields {
  return isObject(value) ? value : {};
}

export function stringOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}
