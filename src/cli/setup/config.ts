// The user's own defaults. No file of a project is ever read for these, since they start programs and name servers.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { ParseError } from "jsonc-parser";
import { decodeText } from "../../node.js";
import type { Arguments } from "../arguments.js";
import { UsageError } from "../exit.js";
import { type Choices, overlaid, REASONING, withAbsolutePath, withDefaultModel } from "./choices.js";
import { configFolder } from "./folders.js";

export const CONFIG_FILE: string = join(configFolder, "config.json");

export interface Config {
  readonly choices: Choices;
  /** As they stand in the file. */
  readonly servers: Readonly<Record<string, { readonly cwd?: unknown } | null>>;
}

type Field = readonly [wanted: string, fits: (value: unknown) => boolean];

const TEXT: Field = ["a string", (value) => typeof value === "string" && value !== ""];
const FIELDS = new Map<string, Field>([
  ["model", TEXT],
  ["baseURL", TEXT],
  ["reasoning", [`one of ${REASONING.join(", ")}`, (value) => REASONING.some((level) => level === value)]],
  ["sandbox", ["true or false", (value) => typeof value === "boolean"]],
  ["mcpServers", ["an object", isObject]],
]);

/** For a new session: flags, over `STEADYLOOP_MODEL`, over the config file. */
export async function choicesFor({ choices }: Pick<Arguments, "choices">): Promise<Choices> {
  const given = Object.entries(withDefaultModel(choices)).filter(([, value]) => value !== undefined);
  return overlaid((await readConfig()).choices, Object.fromEntries(given));
}

export async function readConfig(): Promise<Config> {
  const fields = await readFields();
  for (const [name, value] of Object.entries(fields)) {
    const [wanted, fits] =
      FIELDS.get(name) ?? refuse(`there is no setting "${name}". There are ${[...FIELDS.keys()].join(", ")}`);
    if (!fits(value)) refuse(`"${name}" must be ${wanted}`);
  }
  const { mcpServers: servers = {}, ...choices } = fields as Choices & { readonly mcpServers?: Config["servers"] };
  if (choices.baseURL && !choices.model)
    refuse('"baseURL" needs a "model", which says whose protocol the server speaks');
  return { choices: { ...choices, model: withAbsolutePath(choices.model, configFolder) }, servers };
}

async function readFields(): Promise<object> {
  const bytes = await readFile(CONFIG_FILE).catch(({ code }: NodeJS.ErrnoException) => {
    if (code !== "ENOENT" && code !== "ENOTDIR") throw new UsageError(`Cannot read ${CONFIG_FILE}: ${code}.`);
  });
  if (!bytes) return {};
  const [{ parse }, text] = [await import("jsonc-parser"), await decodeText(bytes)];
  const errors: ParseError[] = [];
  const fields = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {};
  // The text is not quoted, since it may hold keys.
  if (errors[0]) refuse(`line ${text.slice(0, errors[0].offset).split("\n").length} is not valid JSON`);
  return isObject(fields) ? fields : refuse("the settings must be in one object");
}

function isObject(value: unknown): boolean {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function refuse(problem: string): never {
  throw new UsageError(`In ${CONFIG_FILE}, ${problem}.`);
}
