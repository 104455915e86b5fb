/** What survives `JSON.stringify`. The runtime freezes the values that it keeps. */
export type JsonValue = null | boolean | number | string | readonly JsonValue[] | JsonObject;

/** A JSON object, to any depth. */
export interface JsonObject {
  readonly [key: string]: JsonValue;
}
