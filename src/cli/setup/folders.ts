import { homedir } from "node:os";
import { isAbsolute, join, relative, sep } from "node:path";

/** A relative path would be in the project, so it is not taken. */
function ownFolder(given: string | undefined, onWindows: string | undefined, ...inHome: string[]): string {
  const fallback = (process.platform === "win32" && onWindows) || join(homedir(), ...inHome);
  return join(given && isAbsolute(given) ? given : fallback, "steadyloop");
}

const { XDG_STATE_HOME, XDG_CONFIG_HOME, LOCALAPPDATA, APPDATA } = process.env;

export const stateFolder: string = ownFolder(XDG_STATE_HOME, LOCALAPPDATA, ".local", "state");
export const configFolder: string = ownFolder(XDG_CONFIG_HOME, APPDATA, ".config");

export function isWithin(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route.split(sep)[0] !== ".." && !isAbsolute(route);
}
