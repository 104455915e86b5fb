import { readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, isAbsolute, join, relative, resolve, sep } from "node:path";
import { messageOf } from "../../core/errors.js";
import { systemCode } from "../files/failures.js";
import { type Candidate, readSkill, type Skill } from "./skill.js";

const MAX_DEPTH = 6;
const MAX_FOLDERS = 2_000;
const MAX_SKILLS = 500;
const SKILL_FILE = /^skill\.md$/i;
const LOOSE_FILE = /^(?!readme\.).*\.md$/i;
const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: "it does not exist, or is a broken link.",
  ENOTDIR: "it is not a folder.",
  ELOOP: "it is a link that goes in a circle.",
  EACCES: "permission to read it is denied.",
};

export type SkillsDir = string | { readonly path: string; readonly within: string };
type Warn = (message: string) => void;

/** In the order of the folders, and then of the names in them, so that the list is the same in every process. */
export function findSkills(dirs: readonly SkillsDir[], warn: Warn): Skill[] {
  const skills = new Map<string, Skill>();
  const files = new Set<string>();
  for (const candidate of dirs.flatMap((dir) => candidatesIn(dir, warn))) {
    // One skill is often linked into the folders of several agents.
    if (files.has(candidate.file)) continue;
    files.add(candidate.file);
    if (skills.size === MAX_SKILLS) {
      warn(`Only ${MAX_SKILLS} skills are offered, so ${candidate.path} and those after it are left out.`);
      break;
    }
    orWarn(`The skill ${candidate.path}`, warn, () => {
      const skill = readSkill(candidate, warn);
      if (!skill) return;
      const first = skills.get(skill.name);
      if (!first) skills.set(skill.name, skill);
      else if (first.body !== skill.body) throw new Error(`the name "${skill.name}" is taken by ${first.file}.`);
    });
  }
  return [...skills.values()];
}

function candidatesIn(dir: SkillsDir, warn: Warn): Candidate[] {
  const { path: start, within } = typeof dir === "string" ? { path: dir, within: undefined } : dir;
  const found: Candidate[] = [];
  const visited = new Set<string>();
  const realOf = (path: string): string => {
    const real = realpathSync.native(path);
    if (within !== undefined && !isWithin(realpathSync.native(absolute(within)), real))
      throw new Error(`it leads out of ${within}.`);
    return real;
  };
  const addSkill = (path: string, hasFolder: boolean): void =>
    orWarn(`The skill ${path}`, warn, () => {
      const file = realOf(path);
      // A link may name a skill that is kept elsewhere, and must not make a skill of any other file.
      const isSkill = (hasFolder ? SKILL_FILE : LOOSE_FILE).test(basename(file));
      if (!isSkill) throw new Error(`it is a link to a file that is not named ${hasFolder ? "SKILL.md" : "*.md"}.`);
      found.push({ path, file, hasFolder });
    });
  const visit = (folder: string, depth: number): void =>
    orWarn(`The folder of skills ${folder}`, warn, () => {
      const real = realOf(folder);
      if (visited.has(real) || visited.size > MAX_FOLDERS || (depth > 0 && !statSync(real).isDirectory())) return;
      if (visited.add(real).size > MAX_FOLDERS) throw new Error(`the search ends after ${MAX_FOLDERS} folders.`);
      const entries = readdirSync(real, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
      const own = entries.find(({ name }) => SKILL_FILE.test(name));
      if (own) return addSkill(join(folder, own.name), true);
      for (const entry of entries) {
        if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
        const path = join(folder, entry.name);
        if (depth === 0 && !entry.isDirectory() && LOOSE_FILE.test(entry.name)) addSkill(path, false);
        else if (depth < MAX_DEPTH && (entry.isDirectory() || entry.isSymbolicLink())) visit(path, depth + 1);
      }
    });
  visit(absolute(start), 0);
  return found;
}

function orWarn(what: string, warn: Warn, work: () => void): void {
  try {
    work();
  } catch (error) {
    warn(`${what} is left out: ${CAUSES[systemCode(error) ?? ""] ?? messageOf(error)}`);
  }
}

function absolute(path: string): string {
  return /^~([\\/]|$)/.test(path) ? join(homedir(), path.slice(1)) : resolve(path);
}

export function isWithin(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route.split(sep)[0] !== ".." && !isAbsolute(route);
}
