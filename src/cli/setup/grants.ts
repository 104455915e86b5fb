// What the user has allowed for good in one project. It is kept outside the project, which must not grant itself anything.
import { createHash } from "node:crypto";
import { mkdir, readFile, realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import type { Waiting } from "../../index.js";
import { configFolder, isWithin, stateFolder } from "./folders.js";
import { saveJson } from "./state.js";

export interface Grant {
  readonly tool: string;
  /** For the shell: the words that a command must begin with. */
  readonly prefix?: string;
  /** It was given with the sandbox on, and does not hold without it. */
  readonly sandbox?: true;
}

type Call = Pick<Waiting, "name" | "input">;

const HEADER = { format: "steadyloop.grants", version: 1 };
const MAX_PREFIX_WORDS = 3;
/** Nothing in it can end a command, begin another, redirect or expand a variable, in `sh` or in `cmd`. */
const WORD = /(?:[\p{L}\p{N}_@+=:,./*~-]|'[^'"\\;&|<>$`%\p{C}]*'|"[^"\\;&|<>$`%!\p{C}]*")+/gu;
const SUBCOMMAND = /^[a-z][a-z0-9:_-]*$/;

export function grantText({ tool, prefix, sandbox }: Grant): string {
  return `${prefix === undefined ? tool : `${prefix} …`}${sandbox ? " (in the sandbox)" : ""}`;
}

export class Grants {
  readonly #project: string;
  readonly #isSandboxed: boolean;
  readonly #path: string;

  constructor(project: string, isSandboxed = false) {
    this.#project = project;
    this.#isSandboxed = isSandboxed;
    this.#path = join(stateFolder, "grants", `${createHash("sha256").update(project).digest("hex").slice(0, 32)}.json`);
  }

  /** What "always" would grant. Nothing for a command that is not one simple command. */
  offerFor({ name, input }: Call): Grant | undefined {
    if (name !== "shell") return { tool: name };
    const words = wordsOf(input);
    if (!words) return undefined;
    const end = words.findIndex((word, place) => place > 0 && !SUBCOMMAND.test(word));
    // With no subcommand, the program alone would allow anything that `node`, `rm` or `git -C` can do.
    const kept = end === 1 ? words : words.slice(0, Math.min(end < 0 ? Infinity : end, MAX_PREFIX_WORDS));
    return { tool: name, prefix: kept.join(" "), ...(this.#isSandboxed && { sandbox: true }) };
  }

  /** The file is read each time, so that a grant which is revoked elsewhere ends at once. */
  async covers({ name, input }: Call): Promise<boolean> {
    const grants = (await this.list()).filter(({ tool, sandbox }) => tool === name && (!sandbox || this.#isSandboxed));
    if (name !== "shell") return grants.length > 0 && !(await this.#isAboutControls(input));
    const words = wordsOf(input);
    return grants.some(({ prefix }) => prefix?.match(WORD)?.every((word, place) => word === words?.[place]));
  }

  async list(): Promise<Grant[]> {
    const text = await readFile(this.#path, "utf8").catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") throw error;
    });
    if (text === undefined) return [];
    try {
      const { version, grants } = JSON.parse(text);
      if (version > HEADER.version) throw new Error("a newer release of steadyloop wrote it");
      return (grants as Grant[]).filter(({ tool }) => typeof tool === "string");
    } catch (error) {
      throw new Error(`Cannot use the list of allowed calls in ${this.#path}: ${(error as Error).message}.`);
    }
  }

  async add(grant: Grant): Promise<void> {
    await this.#save([...(await this.#without(grant)), grant]);
  }

  async revoke(grant: Grant): Promise<void> {
    await this.#save(await this.#without(grant));
  }

  async #without(grant: Grant): Promise<Grant[]> {
    return (await this.list()).filter((other) => other.tool !== grant.tool || grantText(other) !== grantText(grant));
  }

  async #save(grants: readonly Grant[]): Promise<void> {
    await mkdir(dirname(this.#path), { recursive: true, mode: 0o700 });
    await saveJson(this.#path, { ...HEADER, project: this.#project, grants });
  }

  /** A write to git's folder or to our own could make an allowed command run anything. */
  async #isAboutControls(input: Call["input"]): Promise<boolean> {
    const { path } = input as { readonly path?: unknown };
    if (typeof path !== "string") return false;
    const real = await followed(resolve(this.#project, path));
    const own = await Promise.all([stateFolder, configFolder].map(followed));
    return /(^|[\\/])\.git([\\/]|$)/i.test(real) || own.some((folder) => isWithin(folder, real));
  }
}

/** The real place of a path that may not exist yet. */
function followed(path: string): Promise<string> {
  return realpath(path).catch(async () =>
    dirname(path) === path ? path : join(await followed(dirname(path)), basename(path)),
  );
}

/** Nothing unless the command is plain words and spaces. */
function wordsOf(input: Call["input"]): string[] | undefined {
  const { command } = input as { readonly command?: unknown };
  if (typeof command !== "string" || /[^ ]/.test(command.replace(WORD, ""))) return undefined;
  return command.match(WORD) ?? undefined;
}
