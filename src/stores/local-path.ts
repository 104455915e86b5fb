import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { LoopError, messageOf } from "../core/errors.js";
import * as s from "../core/shape.js";

/** The absolute path that a caller's path or `file:` URL stands for. Throws `invalid_input` for anything else. */
export function localPath(given: string | URL, name: string): string {
  if (!(given instanceof URL)) {
    s.check(given, s.name, name);
    return resolve(given);
  }
  try {
    return resolve(fileURLToPath(given));
  } catch (cause) {
    throw new LoopError("invalid_input", `${name} must be a path or a file: URL (${messageOf(cause)}).`, { cause });
  }
}
