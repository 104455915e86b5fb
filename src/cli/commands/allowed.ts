import type { Arguments } from "../arguments.js";
import { EXIT, type ExitCode, UsageError } from "../exit.js";
import { Grants, grantText } from "../setup/grants.js";
import { jsonLine, oneLine } from "../terminal/escapes.js";
import { stderr, stdout } from "../terminal/output.js";

export async function allowed({ json, revoke = [] }: Arguments): Promise<ExitCode> {
  const grants = new Grants(process.cwd());
  for (const text of revoke) {
    const named = (await grants.list()).filter((grant) =>
      [grant.prefix ?? grant.tool, grantText(grant)].includes(text),
    );
    if (named.length === 0) throw new UsageError(`"${text}" is not allowed here. To list what is: steadyloop allowed`);
    for (const grant of named) await grants.revoke(grant);
  }
  const left = await grants.list();
  if (left.length === 0) stderr.line("Nothing is always allowed in this folder.");
  for (const grant of left) stdout.line(json ? jsonLine(grant) : oneLine(grantText(grant), Infinity));
  return EXIT.done;
}
