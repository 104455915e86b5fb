// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the files' own variables
import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, sep } from "node:path";
import { readMcpConfig } from "steadyloop/mcp";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { failureOf } from "../../support/harness.js";
import { tempFolder } from "../shell/processes.js";
import { call, connect, httpServer } from "./servers.js";

async function read(content: string | Buffer | object, folder = tempFolder()) {
  const path = join(folder, "mcp.json");
  writeFileSync(path, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  const warnings: string[] = [];
  const onWarning = (message: string) => void warnings.push(message.replace(` in ${path}`, ""));
  return { ...(await readMcpConfig(path, { workspaceFolder: folder, onWarning })), warnings, folder };
}

beforeEach(() => void vi.stubEnv("TOKEN", "t$&${EMPTY}").stubEnv("EMPTY", "").stubEnv("UNSET", undefined));
afterEach(() => vi.unstubAllEnvs());

describe("an MCP file", () => {
  it("from VS Code starts the servers that can start, and warns of the rest", async () => {
    const { url, requests } = await httpServer();
    const { mcpServers, warnings } = await read(`{
      // The team's servers
      "inputs": [{ "type": "promptString", "id": "key", "password": true }],
      "servers": {
        "good": { "type": "http", "url": "${url}", "headers": { "Authorization": "Bearer \${env:TOKEN}", }, },
        "asks": { "url": "${url}?key=\${input:key}" }, /* needs a person */
        "off": { "command": "\${UNSET}", "enabled": false },
        "old": { "disabled": true },
        "missing": { "command": "/nonexistent/server" },
      },
    }`);
    const tools = await connect(mcpServers, { skipFailed: true });
    expect((await call(tools, "echo")).text).toBe("{}");
    expect(requests[0]?.headers.authorization).toBe("Bearer t$&${EMPTY}");
    expect([...warnings, ...tools.warnings]).toEqual([
      expect.stringContaining('"asks" is left out. Only VS Code knows ${input:key}.'),
      expect.stringContaining('"missing" did not start.'),
    ]);
  });

  it("may be VS Code's settings, or Claude Code's with servers for each project", async () => {
    const [folder, a] = [tempFolder(), { command: "a" }];
    expect((await read({ mcp: { servers: { a } } }, folder)).mcpServers).toEqual({ a: { ...a, cwd: folder } });
    const projects = { [folder]: { mcpServers: { here: a } }, "/other": { mcpServers: { there: a } } };
    expect(Object.keys((await read({ mcpServers: { a }, projects }, folder)).mcpServers)).toEqual(["a", "here"]);
  });

  it("may be in UTF-16", async () => {
    const bytes = Buffer.from('\ufeff{"servers":\r\n{"å": {"command": "a"}}}', "utf16le");
    expect(Object.keys((await read(bytes)).mcpServers)).toEqual(["å"]);
  });

  it("has its variables expanded, once", async () => {
    const folder = tempFolder();
    const cases: [unknown, string][] = [
      ["${TOKEN} ${env:TOKEN}", "t$&${EMPTY} t$&${EMPTY}"],
      ["${UNSET:-http://a:1} ${EMPTY:-b} ${env:UNSET:-c}${UNSET:-}${EMPTY}", "http://a:1 b c"],
      ["${UNSET:-${userHome}/a}", `${homedir()}/a`],
      ["${workspaceFolder}${/}${workspaceFolderBasename}", `${folder}${sep}${basename(folder)}`],
      ["${CLAUDE_PROJECT_DIR:-.}", folder],
      ["${input:db-name}", "shop"],
      ["$TOKEN ${1} ${TOKEN%x} Key:${OWN}", "$TOKEN ${1} ${TOKEN%x} Key:${OWN}"],
      [8080, "8080"],
    ];
    const env = { OWN: "own", TOKEN: "${TOKEN}" };
    const a = { command: "~/bin/a", cwd: "sub", args: cases.map(([written]) => written), env };
    const { mcpServers, warnings } = await read(
      { inputs: [{ id: "db-name", default: "shop" }], servers: { a } },
      folder,
    );
    expect(warnings).toEqual([]);
    expect(mcpServers.a).toEqual({
      command: `${homedir()}/bin/a`,
      cwd: join(folder, "sub"),
      args: cases.map(([, expanded]) => expanded),
      env: { OWN: "own", TOKEN: "t$&${EMPTY}" },
    });
  });

  it("can name a file of variables", async () => {
    const folder = tempFolder();
    writeFileSync(join(folder, ".env"), '\ufeffA="from file"\r\n# Keys\r\nPORT=1\r\n');
    const a = { command: "a", envFile: "${workspaceFolder}/.env", env: { PORT: 2, GONE: null } };
    expect((await read({ mcpServers: { a } }, folder)).mcpServers.a).toHaveProperty("env", {
      A: "from file",
      PORT: "2",
    });
  });

  it("starts a server whose optional variable has no value, and says so", async () => {
    const a = { command: "sh", args: ["-c", "UNSET=1; echo ${UNSET}"], env: { KEY: "${env:UNSET}" } };
    const { mcpServers, warnings } = await read({ mcpServers: { a } });
    expect(mcpServers.a).toMatchObject({ args: a.args, env: { KEY: undefined } });
    expect(warnings).toEqual([
      expect.stringContaining("gets an argument as it is written. ${UNSET} has no value."),
      expect.stringContaining("starts without its variable KEY. ${env:UNSET} has no value."),
    ]);
  });

  it.each([
    [{ url: "http://127.0.0.1", headers: { key: "${UNSET}" } }, "${UNSET} has no value."],
    [{ command: "a", args: ["${env:UNSET}/"] }, "${env:UNSET} has no value."],
    [{ command: "a", args: "b" }, "args must be an array"],
    [{ command: "a", disabled: "true" }, "disabled must be true or false"],
    [{ command: "a", enabled: "false" }, "enabled must be true or false"],
    [{ command: "a", envFile: "nowhere" }, "nowhere does not exist."],
    [{ command: "a", sandboxEnabled: true }, "would run without one."],
    [null, 'must have either "command" or "url"'],
  ])("loses only the server %j", async (bad, why) => {
    const { mcpServers, warnings } = await read({ mcpServers: { bad, good: { command: "a" } } });
    expect([Object.keys(mcpServers), warnings]).toEqual([["good"], [expect.stringContaining(why)]]);
  });

  it.each([
    ['{\n  "key": "secret"\n  "servers": {}\n}', /is not valid JSON: comma expected at line 3, column 3\.$/],
    ["", /value expected at line 1/],
    ['{ "mcpservers": {} }', /must have an object "mcpServers" or "servers"/],
  ])("of %j is refused", async (content, message) => {
    expect(await failureOf(read(content))).toMatchObject({
      code: "invalid_input",
      message: expect.stringMatching(message),
    });
  });
});
