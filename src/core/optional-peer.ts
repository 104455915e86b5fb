import { LoopError, messageOf } from "./errors.js";

/** Loads a package that the default install leaves out. `load` is a dynamic import of it. */
export async function importPeer<T>(name: string, neededFor: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    throw peerFailure(name, neededFor, cause);
  }
}

export function peerFailure(name: string, neededFor: string, cause: unknown): LoopError {
  const missing = /MODULE_NOT_FOUND/.test(String((cause as { code?: unknown } | null)?.code));
  const why = missing ? "is not installed" : `could not be loaded (${messageOf(cause)})`;
  const message = `${neededFor} needs the package ${name}, which ${why}. Run: npm install ${name}`;
  return new LoopError("invalid_input", message, { cause });
}
