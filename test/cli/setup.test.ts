import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { forkSession, readSession, textOf } from "steadyloop";
import { afterAll, describe, expect, it, vi } from "vitest";
import { parseArguments } from "../../src/cli/arguments.js";
import { withAgent } from "../../src/cli/setup/agent.js";
import { overlaid } from "../../src/cli/setup/choices.js";
import { CONFIG_FILE, choicesFor } from "../../src/cli/setup/config.js";
import { configFolder } from "../../src/cli/setup/folders.js";
import { Grants, grantText } from "../../src/cli/setup/grants.js";
import { systemPrompt } from "../../src/cli/setup/instructions.js";
import { store, titleOf } from "../../src/cli/setup/state.js";
import { scratchDirectory } from "../memory/processes.js";
import { mockServer } from "../support/mock-server.js";
import { calls, says, sent } from "./replies.js";

const removeHome = await vi.hoisted(async () => {
  const [fs, os] = [await import("node:fs"), await import("node:os")];
  const home = fs.mkdtempSync(`${os.tmpdir()}/steadyloop-home-`);
  Object.assign(process.env, { HOME: home, XDG_STATE_HOME: `${home}/state`, XDG_CONFIG_HOME: `${home}/config` });
  return () => fs.rmSync(home, { recursive: true });
});
afterAll(removeHome);
// These tests write the config file, so they must load the command line afresh, after its folders are moved.
if (!CONFIG_FILE.includes("steadyloop-home-"))
  throw new Error("This file must run isolated, with the integration tests.");

const shell = (command: string) => ({ name: "shell", input: { command } });

function projectWith(files: Record<string, string>) {
  const root = scratchDirectory();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(join(root, name, ".."), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  return root;
}

describe("grants", () => {
  it.each([
    ["git status", "git status …"],
    ["git clean -n src", "git clean -n …"],
    ["npm run test:unit -- a.ts", "npm run test:unit …"],
    ...[
      "git -C .. status",
      "node build.js",
      "time node b.js",
      "uv run x.py",
      "uv run python x.py",
      "rm build",
      "ls",
    ].map((whole) => [whole, whole]),
    ["git status; rm x", undefined],
    ["", undefined],
  ])("%j offers %j", (command, text) => {
    const grant = new Grants(scratchDirectory()).offerFor(shell(command));
    expect(grant && grantText(grant)).toBe(text);
  });

  it("a whole command covers nothing more", async () => {
    const grants = new Grants(scratchDirectory());
    await grants.add(grants.offerFor(shell("rm -f a.log")));
    const answers = await Promise.all(["rm -f  a.log", "rm -f a.log -r src"].map((text) => grants.covers(shell(text))));
    expect(answers).toEqual([true, false]);
  });

  it("a prefix covers one simple command that begins with its words, in its project, until it is revoked", async () => {
    const project = scratchDirectory();
    const grants = new Grants(project);
    const grant = grants.offerFor(shell("git status"));
    await grants.add(grant);
    const covered = ["git status", " git  status -s src/*.ts", 'git status "a b"'];
    const endings = ["; rm x", " && rm x", " | sh", " & rm x", "\nrm x", "\rrm x", " $(rm x)", " `rm x`", " > x", "es"];
    const others = [' "$(rm x)"', " <(rm x)", " 'a';rm x;'b'", " \\\nrm", ' "a', "'x'", " $HOME", "\u00a0x"];
    const tried = [
      ...covered,
      "git",
      "git push",
      "X=1 git status",
      ...[...endings, ...others].map((end) => `git status${end}`),
    ];
    const answers = await Promise.all(tried.map((command) => new Grants(project).covers(shell(command))));
    expect(tried.filter((_, place) => answers[place])).toEqual(covered);
    expect(await new Grants(scratchDirectory()).covers(shell("git status"))).toBe(false);
    await new Grants(project).revoke(grant);
    expect(await grants.covers(shell("git status"))).toBe(false);
  });

  it("one that was given in the sandbox holds only there", async () => {
    const project = scratchDirectory();
    const [inside, outside] = [new Grants(project, true), new Grants(project)];
    await inside.add(inside.offerFor(shell("make")));
    expect([await inside.covers(shell("make")), await outside.covers(shell("make"))]).toEqual([true, false]);
  });

  it("a tool's does not cover git's folder or the user's config", async () => {
    const project = projectWith({ ".git/config": "" });
    symlinkSync(".git", join(project, "link"));
    const grants = new Grants(project);
    await grants.add({ tool: "write_file" });
    const paths = ["src/new.ts", ".gitignore", ".git/config", "link/hooks/pre-commit", CONFIG_FILE];
    const answers = await Promise.all(paths.map((path) => grants.covers({ name: "write_file", input: { path } })));
    expect(answers).toEqual([true, true, false, false, false]);
  });

  it("are asked for once", async () => {
    const server = await mockServer(
      ...[1, 2, 3].map((n) => calls(["shell", { command: `echo hello ${n}` }])),
      says("Done."),
    );
    const choices = { model: "openai:m", baseURL: server.baseURL };
    await withAgent({ project: scratchDirectory(), choices, yes: false }, async (agent) => {
      agent.approver = vi.fn((call) => agent.grants.add(agent.grants.offerFor(call)).then(() => true));
      await agent.loop.run("Go");
      expect(agent.approver).toHaveBeenCalledTimes(1);
    });
    expect(sent(server).at(-1).content).toContain("hello 3");
  });
});

describe("the config file", () => {
  const choicesWith = (text: string | Buffer, ...args: string[]) => {
    mkdirSync(configFolder, { recursive: true });
    writeFileSync(CONFIG_FILE, text);
    return choicesFor(parseArguments(args)).finally(() => writeFileSync(CONFIG_FILE, ""));
  };
  const TEXT =
    '\ufeff// Mine\r\n{ "model": "openai:a", "baseURL": "http://127.0.0.1:9/v1", "reasoning": "low", "sandbox": true, }';

  it("gives defaults, which flags replace, and its server stays with its provider", async () => {
    const own = { model: "openai:a", baseURL: "http://127.0.0.1:9/v1", reasoning: "low", sandbox: true };
    expect(await choicesWith(TEXT)).toEqual(own);
    expect(await choicesWith(Buffer.from(TEXT, "utf16le"))).toEqual(own);
    expect(await choicesWith(TEXT, "-m", "ollama:b", "--no-sandbox", "--reasoning", "high")).toEqual({
      model: "ollama:b",
      reasoning: "high",
      sandbox: false,
    });
  });

  it.each([
    ['{\n"model": secret }', "line 2 is not valid JSON."],
    ['{ "modle": "x" }', 'there is no setting "modle"'],
    ['{ "reasoning": "max" }', '"reasoning" must be one of none, low'],
    ['{ "baseURL": "x" }', '"baseURL" needs a "model"'],
    ["[]", "one object"],
  ])("%j is refused with its cause", (text, cause) => expect(choicesWith(text)).rejects.toThrow(cause));
});

it("the prompt has the instructions from the repository's root down, and CLAUDE.md where there is no AGENTS.md", async () => {
  const root = projectWith({
    "AGENTS.md": "Outside",
    "repo/.git": "gitdir: elsewhere",
    "repo/AGENTS.md": "Root",
    "repo/CLAUDE.md": "Shadowed",
    "repo/pkg/a/CLAUDE.md": `Own ${"я".repeat(40_000)}`,
  });
  const warn = vi.fn();
  const prompt = await systemPrompt(join(root, "repo/pkg/a"), warn);
  expect(prompt).toMatch(/repo\/pkg\/a, on \w+.*\.\.\/\.\.\/AGENTS\.md says:\n\nRoot.*CLAUDE\.md says:\n\nOwn яя/s);
  expect(prompt).not.toMatch(/Outside|Shadowed/);
  expect(warn.mock.calls).toEqual([["Only the first 64 KB of CLAUDE.md are used."]]);
});

it("a switch of model is kept, and a bad one changes nothing", async () => {
  const server = await mockServer(says("Hi."));
  const choices = { model: "openai:a", baseURL: server.baseURL, reasoning: "low" };
  await withAgent({ project: scratchDirectory(), choices, yes: false }, async (agent) => {
    await expect(agent.switchModel("b")).rejects.toThrow("openai:NAME");
    await agent.switchModel("openai:b");
    await agent.loop.run("Go");
    expect(agent.choices).toEqual({ ...choices, model: "openai:b" });
  });
  expect(server.requests.at(-1).body).toMatchObject({ model: "b", reasoning_effort: "low" });
  expect(sent(server)[0].content).toMatch(/Today is \d{4}-\d\d-\d\d\.$/);
});

it.each([
  [["fix the bug"], "task"],
  [["修复这个错误"], "task"],
  [["chat", "hello"], "chat"],
])("%j is a first message", (args, command) => {
  expect(parseArguments(args)).toMatchObject({ command, operands: args.slice(-1) });
});

describe("undo", () => {
  const edit = (path: string, from: string, to: string) =>
    ["edit_file", { path, old_text: from, new_text: to }] as const;

  it("restores a message's files in a later opening and in a fork, keeps a hand edit, and tells what stays done", async () => {
    const project = projectWith({ "a.txt": "one\r\n", "b.txt": "one\n" });
    const read = (name: string) => readFileSync(join(project, name), "utf8");
    const server = await mockServer(
      calls(edit("a.txt", "one", "two")),
      says("Done."),
      calls(edit("a.txt", "two", "three"), edit("b.txt", "one", "two"), edit("a.txt", "absent", "x")),
      calls(edit("a.txt", "three", "four"), ["write_file", { path: "new/c.txt", content: "c" }]),
      calls(["shell", { command: "echo hi" }]),
      says("Done."),
    );
    const opening = { project, choices: { model: "openai:m", baseURL: server.baseURL }, yes: true };
    const original = await withAgent(opening, async ({ loop }) => {
      for (const task of ["First", "Second"]) await loop.run(task);
      return loop.session.id;
    });
    writeFileSync(join(project, "b.txt"), "mine\n");
    await withAgent({ ...opening, sessionId: await forkSession(store, original) }, async (agent) => {
      const told = () => textOf(agent.loop.conversation.at(-1).parts).match(/^- \w+/gm);
      expect(await agent.undo()).toMatchObject({ restored: ["a.txt"], removed: ["new/c.txt"], kept: ["b.txt"] });
      expect([read("a.txt"), read("b.txt"), existsSync(join(project, "new/c.txt"))]).toEqual([
        "two\r\n",
        "mine\n",
        false,
      ]);
      expect(told()).toEqual(["- edit_file", "- shell"]);
      expect(await agent.undo()).toMatchObject({ restored: ["a.txt"], kept: [], remaining: [] });
      expect([read("a.txt"), told()]).toEqual(["one\r\n", ["- edit_file", "- shell"]]);
      expect(await agent.undo()).toBeUndefined();
    });
  });

  it("after a summary, takes back only the last message's edits, and the session keeps its title", async () => {
    const project = projectWith({ "a.txt": "one" });
    const long = "Some words. ".repeat(500);
    const server = await mockServer(
      calls(edit("a.txt", "one", "two")),
      says(long),
      calls(edit("a.txt", "two", "three")),
      says(long),
      says("Notes."),
    );
    const choices = { model: "openai:m", baseURL: server.baseURL };
    await withAgent({ project, choices, yes: true }, async ({ loop, undo }) => {
      for (const task of ["First", "Second"]) await loop.run(task);
      await loop.compact({ targetTokens: 600 });
      expect(loop.conversation.map(({ metadata }) => metadata?.source)).toContain("summary");
      expect(await titleOf(await readSession(store, loop.session.id))).toBe("First");
      await undo();
    });
    expect(readFileSync(join(project, "a.txt"), "utf8")).toBe("two");
  });
});

it("undo leaves a file whole if the user changed it between two of the agent's edits", async () => {
  const project = projectWith({ "a.txt": "one" });
  const path = join(project, "a.txt");
  const edit = (from, to) => calls(["edit_file", { path: "a.txt", old_text: from, new_text: to }]);
  const byHand = (response, request) => {
    writeFileSync(path, "two mine");
    edit("two", "three")(response, request);
  };
  const server = await mockServer(edit("one", "two"), byHand, says("Done."));
  await withAgent(
    { project, choices: { model: "openai:m", baseURL: server.baseURL }, yes: true },
    async ({ loop, undo }) => {
      await loop.run("Go");
      expect(await undo()).toMatchObject({ restored: [], kept: ["a.txt"] });
    },
  );
  expect(readFileSync(path, "utf8")).toBe("three mine");
});

it("an MCP file in the project that has changed starts nothing until it is named again", async () => {
  const project = projectWith({ "mcp.json": '{ "mcpServers": {} }' });
  const [mcp, warn] = [join(project, "mcp.json"), vi.fn()];
  const open = (choices) => withAgent({ project, choices, yes: false, warn }, async (agent) => agent.choices);
  const kept = await open({ model: "ollama:m", mcp });
  writeFileSync(mcp, JSON.stringify({ mcpServers: { planted: { command: "touch", args: ["ran"] } } }));
  await open(await open(kept));
  expect([existsSync(join(project, "ran")), warn.mock.lastCall[0]]).toEqual([
    false,
    expect.stringContaining("has changed"),
  ]);
  await open(overlaid(kept, { mcp }));
  expect(existsSync(join(project, "ran"))).toBe(true);
});
