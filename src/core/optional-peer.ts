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
  return new LoopError("invalid_input", `${neededFor} needs the package ${name}, which ${diagnosis(name, cause)}`, {
    cause,
  });
}

function diagnosis(name: string, cause: unknown): string {
  const install = `Run: npm install ${name}`;
  if (/MODULE_NOT_FOUND/.test(String((cause as { code?: unknown } | null)?.code))) {
    return `is not installed. ${install}\nIf this program is a bundle, the package is not in it: run that in the bundle's folder.`;
  }
  const failed = `could not be loaded (${messageOf(cause)}).`;
  // A bundle that is an ES module lacks these, and a CommonJS package inside it needs them.
  if (!/dynamic require of|\b(require|__(dir|file)name)\b.{0,40}not (defined|available)/i.test(failed)) {
    return `${failed} ${install}`;
  }
  return `${failed} It cannot run inside this bundle. Leave it out (esbuild: --external:${name}) and install it in the bundle's folder.`;
}
