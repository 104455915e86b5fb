// A coding agent with file and shell tools in a temp folder. It streams its work, and is steered in mid-run.
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BareLoop, textOf } from "steadyloop";
import { fileTools, shellTool } from "steadyloop/node";
import { scriptedClient } from "steadyloop/testing";

const CHECK = "node check.mjs";
const check = { name: "shell", input: { command: CHECK } };
// For a real model: const client = openai({ model: "gpt-4.1-mini" }), from "steadyloop/openai".
const client = scriptedClient([
  { text: "I will run the check first.", calls: [check, { name: "read_file", input: { path: "sum.mjs" } }] },
  {
    text: "It subtracts.",
    calls: [{ name: "edit_file", input: { path: "sum.mjs", old_text: "a - b", new_text: "a + b" } }, check],
  },
  {
    text: "Now the changelog.",
    calls: [{ name: "write_file", input: { path: "CHANGELOG.md", content: "- Fix sum.\n" } }],
  },
  "The check passes, and the changelog has the fix.",
]);

async function fix(root: string, task: string): Promise<void> {
  await using loop = new BareLoop({
    client,
    system: `You fix bugs. Check your work with "${CHECK}".`,
    // These tools are no sandbox: the check runs code that the model can edit. Give a real model a container.
    tools: [...fileTools({ root }), shellTool({ cwd: root, needsApproval: ({ command }) => command !== CHECK })],
    onApproval: () => ({ deny: `Only "${CHECK}" may run.` }), // A terminal app would ask its user here.
  });

  for await (const event of loop.stream(task, { maxTurns: 20 })) {
    switch (event.type) {
      case "text_delta":
        process.stdout.write(event.text);
        break;
      case "tool_start":
        console.log(`\n> ${event.name} ${JSON.stringify(event.input)}`);
        // As if the user typed this on seeing the edit. The model reads it after this turn's results.
        if (event.name === "edit_file") loop.steering.push("Note the fix in CHANGELOG.md too.");
        break;
      case "tool_end":
        console.log(textOf(event.content).trimEnd());
        break;
      case "steered":
        console.log(`[steered] ${textOf(event.message.parts)}`);
        break;
    }
  }
}

const root = await mkdtemp(join(tmpdir(), "coding-agent-"));
try {
  await writeFile(join(root, "sum.mjs"), "export const sum = (a, b) => a - b;\n");
  await writeFile(
    join(root, "check.mjs"),
    'import { sum } from "./sum.mjs";\nconsole.log(sum(2, 3) === 5 ? "PASS" : "FAIL");\n',
  );
  await fix(root, "The check fails. Fix it.");
  console.log(`\n\nsum.mjs: ${await readFile(join(root, "sum.mjs"), "utf8")}`.trimEnd());
} finally {
  await rm(root, { recursive: true });
}
