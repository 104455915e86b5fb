import { homedir } from "node:os";
import { basename, sep } from "node:path";
import { fieldsOf } from "./fields.js";

/** What the variables of one file stand for. */
export interface Scope {
  readonly workspaceFolder: string;
  /** VS Code's list of the values that it asks its user for. */
  readonly inputs: unknown;
}

/** A name, perhaps with a source before it and a default after it. Anything else, such as `${1%.*}`, is a script's own. */
const VARIABLE = /\$\{(?:(env|input|config|command):(?!-)([^{}]+?)|([A-Za-z_]\w*|\/))(?::-((?:[^{}]|\{[^{}]*\})*))?\}/g;

/** A variable that has no value stays as it is written, and is listed in `unset`. */
export function expand(
  text: string,
  scope: Scope,
  isKept?: (name: string) => boolean,
): { text: string; unset: string[] } {
  const unset: string[] = [];
  const replace = (whole: string, source?: string, key?: string, name?: string, fallback?: string): string => {
    if (name !== undefined && isKept?.(name)) return whole;
    const value = name === undefined ? fromSource(source, key ?? "", scope) : byName(name, scope);
    if (!value && fallback !== undefined) return fallback.replace(VARIABLE, replace);
    if (value === undefined) unset.push(whole);
    return value ?? whole;
  };
  return { text: text.replace(VARIABLE, replace), unset };
}

function byName(name: string, { workspaceFolder }: Scope): string | undefined {
  if (["workspaceFolder", "workspaceRoot", "cwd", "CLAUDE_PROJECT_DIR"].includes(name)) return workspaceFolder;
  if (name === "workspaceFolderBasename") return basename(workspaceFolder);
  if (name === "pathSeparator" || name === "/") return sep;
  return name === "userHome" ? homedir() : fromEnvironment(name);
}

function fromSource(source: string | undefined, key: string, { inputs }: Scope): string | undefined {
  if (source === "env") return fromEnvironment(key);
  const input =
    source === "input"
      ? [inputs]
          .flat()
          .map(fieldsOf)
          .find(({ id }) => id === key)
      : undefined;
  return typeof input?.default === "string" ? input.default : undefined;
}

function fromEnvironment(name: string): string | undefined {
  return Object.hasOwn(process.env, name) ? process.env[name] : undefined;
}
