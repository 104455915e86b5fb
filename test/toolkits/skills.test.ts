import { mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type JsonObject, textOf } from "steadyloop";
import { type SkillsToolOptions, skillsTool } from "steadyloop/node";
import { callTool } from "steadyloop/testing";
import { describe, expect, it } from "vitest";
import { scratchDirectory } from "../memory/processes.js";
import { calls, eventsOf, makeLoop, makeTool } from "../support/harness.js";

const callWith = (name: string, input: JsonObject) => ({ calls: [{ name, input }] });
const skill = (name: string, body = "Do it.") => `---\nname: ${name}\ndescription: About ${name}.\n---\n${body}\n`;

function folderWith(files: Record<string, string | Buffer>, links: Record<string, string> = {}): string {
  const root = scratchDirectory();
  for (const [name, content] of Object.entries({ ...files, ...links })) {
    mkdirSync(join(root, name, ".."), { recursive: true });
    if (name in links) symlinkSync(join(root, content as string), join(root, name));
    else writeFileSync(join(root, name), content);
  }
  return root;
}

function open(...dirs: SkillsToolOptions["dirs"]) {
  const warnings: string[] = [];
  const tool = skillsTool({ dirs, onWarning: (message) => warnings.push(message) });
  const read = async (input: { name: string; path?: string }) => textOf((await callTool(tool, input)).content);
  return { tool, warnings, read, names: tool.skills.map(({ name }) => name) };
}

it("shows only names and descriptions, and keeps a long skill whole and once through compaction", async () => {
  const body = `BEGIN ${"step ".repeat(4_000)}END`;
  const root = folderWith({ "pdf/SKILL.md": skill("pdf", body), "pdf/references/forms.md": "FORMS" });
  const script = [
    callWith("skill", { name: "pdf" }),
    callWith("skill", { name: "pdf", path: "references/forms.md" }),
    callWith("skill", { name: "pdf", path: "SKILL.md" }),
    ...Array.from({ length: 12 }, () => calls("read")),
    "done",
  ];
  const tools = [await skillsTool({ dirs: [root] }), makeTool("read", () => "word ".repeat(3_000))];
  const { loop, client, events } = makeLoop(script, { tools, contextWindow: 32_000 });
  await loop.run("Go");
  const [first, second, third, ...later] = client.requests.map((request) => JSON.stringify(request));
  expect(first).toContain("- pdf: About pdf.");
  expect(first).not.toContain("BEGIN");
  expect(second).toContain("references/forms.md");
  expect(third).toContain("FORMS");
  expect(eventsOf(events, "compacted")).not.toEqual([]);
  expect(later.every((request) => request.includes(body))).toBe(true);
  expect(later.at(-1)?.match(/BEGIN|FORMS/g)).toEqual(["BEGIN"]);
});

describe("front matter", () => {
  it.each([
    ["description: Use when: the user asks", "Use when: the user asks"],
    ['description: "Quoted" and more', '"Quoted" and more'],
    ["description: [Beta] does things", "[Beta] does things"],
    ["description: `code` first\n  and a second line", "`code` first and a second line"],
    ["description: >-\n  Folded\n  text\nargument-hint: [a] [b]", "Folded text"],
    ["description: |\n  One\n  - other: fake", "One - other: fake"],
    ["description:\n  Use when: asked", "Use when: asked"],
    ["description: 'It's fine'", "It's fine"],
    ['description: "Reads C:\\Users"', "Reads C:\\Users"],
    ["description:No space", "No space"],
    ["description: Old\ndescription: New\nmetadata:\n\tversion: 1", "New"],
    ["# A comment\ndescription: What.\nwhen_to_use: When.\nallowed-tools: Bash(git:*)", "What. When."],
  ])("%j is read", (lines, description) => {
    const { tool, warnings } = open(folderWith({ "a/SKILL.md": `\n--- \nname: 007\n${lines}\n---\nBody` }));
    expect([tool.skills, warnings]).toMatchObject([[{ name: "007", description }], []]);
  });

  const TEXT = "---\r\ndescription: Für Größen, Maße und Übersichten\r\n---\r\nErste Zeile\r\n---\r\nÄnderung prüfen";
  it.each([
    ["UTF-8 with a mark", Buffer.from(`\ufeff${TEXT}`)],
    ["UTF-16", Buffer.from(`\ufeff${TEXT}`, "utf16le")],
    ["Windows-1252", Buffer.from(TEXT, "latin1")],
  ])("is read from %s with CRLF", async (_, bytes) => {
    const { tool, read } = open(folderWith({ "sizes/SKILL.md": bytes }));
    expect(tool.description).toContain("- sizes: Für Größen, Maße und Übersichten");
    expect(await read({ name: "sizes" })).toMatch(/\nErste Zeile\n---\nÄnderung prüfen$/);
  });

  it.each([
    ["---\nname: a\ndescription: No end\nBody", "no closing line"],
    ['---\ndescription: "Never closed\n---\nBody', '"description" opens with "'],
    ["---\n- a\n- list\n---\nBody", "is not YAML"],
    ["", "no description"],
    ["\0\0\0\0\u0001", "not text"],
    [skill("n".repeat(200)), "its name has over"],
  ])("broken file %# is a warning with its cause, and the others load", (text, cause) => {
    const root = folderWith({ "bad/SKILL.md": text, "good/SKILL.md": skill("good") });
    const { names, warnings } = open(root);
    expect([names, warnings]).toEqual([["good"], [expect.stringContaining(cause)]]);
    expect(warnings[0]).toContain(join(root, "bad/SKILL.md"));
  });
});

it("finds skills as other agents lay them out, and leaves out those that are only for users", async () => {
  const root = folderWith(
    {
      "one/group/deep/skill.md": skill("deep", "Run {baseDir}/go.sh, not !`date` $ARGUMENTS"),
      "one/group/deep/examples/SKILL.md": skill("example"),
      "one/plain/SKILL.md": "# Plain words\n\nMore.",
      "one/loose.md": "---\ndescription: One file.\n---\nLoose",
      "one/notes.md": "No skill.",
      "one/.hidden/SKILL.md": skill("hidden"),
      "one/manual/SKILL.md": "---\ndescription: Deploys.\ndisable-model-invocation: true\n---",
      "one/explicit/SKILL.md": skill("explicit"),
      "one/explicit/agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n",
      "two/deep/SKILL.md": skill("deep", "Shadowed"),
      "kept/SKILL.md": skill("linked"),
    },
    { "one/linked": "kept", "two/linked/SKILL.md": "kept/SKILL.md", "one/group/circle": "one" },
  );
  const { names, warnings, read } = open(...["one", "two", "three"].map((name) => join(root, name)));
  expect(names).toEqual(["deep", "linked", "loose", "plain"]);
  expect(warnings).toEqual(
    [/three is left out: it does not exist/, /first paragraph/, /"deep" is taken by/].map((pattern) =>
      expect.stringMatching(pattern),
    ),
  );
  expect(await read({ name: "deep" })).toMatch(/Run \/.*one\/group\/deep\/go.sh, not !`date` \$ARGUMENTS/);
  expect(await read({ name: "loose", path: "notes.md" })).toContain("is not a file in the folder");
  expect(await read({ name: "dep" })).toContain('Did you mean "deep"?');
});

it("reads no file outside a skill's folder", async () => {
  const root = folderWith(
    {
      "secret.txt": "SECRET",
      "s/a/SKILL.md": skill("a"),
      "s/a/in/own.txt": "OWN",
      "s/a/data": Buffer.alloc(9),
      "s/a2/x": "SECRET",
    },
    { "s/a/out.txt": "secret.txt", "s/a/up": ".", "s/a/alias": "s/a/in", "s/b/SKILL.md": "secret.txt" },
  );
  const { read, names, warnings } = open(join(root, "s"));
  expect([names, warnings]).toEqual([["a"], [expect.stringContaining("not named SKILL.md")]]);
  const outside = [
    "../../secret.txt",
    join(root, "secret.txt"),
    "out.txt",
    "up/secret.txt",
    "up",
    "../a2/x",
    "..",
    "a\0",
  ];
  for (const path of outside) expect(await read({ name: "a", path })).toContain("is not a file in the folder");
  expect(await read({ name: "a", path: "alias\\own.txt" })).toBe("OWN");
  expect(await read({ name: "a", path: "in" })).toBe(join("in", "own.txt"));
  expect(await read({ name: "a", path: "data" })).toContain("binary file");
  renameSync(join(root, "s/a"), join(root, "s/moved"));
  symlinkSync(root, join(root, "s/a"));
  expect(await read({ name: "a", path: "secret.txt" })).not.toContain("SECRET");
  expect(await read({ name: "a" })).not.toContain("secret.txt");
});

it("bounds the list, and refuses bad options", () => {
  const files = Array.from({ length: 30 }, (_, n) => [`s${n}.md`, `---\ndescription: ${"long ".repeat(400)}\n---`]);
  const { tool, warnings } = open(folderWith(Object.fromEntries(files)));
  expect(tool.description?.length).toBeLessThan(24_200);
  expect([tool.skills.length, warnings]).toEqual([30, [expect.stringContaining("cut to 768 characters")]]);
  expect(() => skillsTool({ dirs: "skills" as never })).toThrow("dirs must be");
});
