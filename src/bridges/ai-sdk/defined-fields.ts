/** For a spread, in which a field of `undefined` would replace the value beneath it. */
export function definedFields<Value>(fields: Readonly<Record<string, Value>>): Record<string, Value> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}
