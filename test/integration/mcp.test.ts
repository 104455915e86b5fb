import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { failureOf, makeLoop, nextEvent, resultsIn, textIn } from "../support/harness.js";
import { call, connect } from "../toolkits/mcp/servers.js";
import { tempFolder } from "../toolkits/shell/processes.js";

const { resolve } = createRequire(import.meta.url);
const EVERYTHING = resolve("@modelcontextprotocol/server-everything/dist/index.js");
const FILESYSTEM = resolve("@modelcontextprotocol/server-filesystem/dist/index.js");
const LONG_CALL = { calls: [{ name: "trigger-long-running-operation", input: { duration: 100, steps: 1_000 } }] };

const overStdio = () => ({ command: process.execPath, args: [EVERYTHING, "stdio"] });

async function overHttp() {
  const preload = new URL("../toolkits/mcp/loopback-only.mjs", import.meta.url).href;
  const child = spawn(process.execPath, ["--import", preload, EVERYTHING, "streamableHttp"], {
    env: {},
    stdio: ["ignore", "pipe", "ignore"],
  });
  const kill = () => void child.kill("SIGKILL");
  onTestFinished(kill);
  const { address, port } = await new Promise<{ address: string; port: number }>((resolve, reject) => {
    createInterface({ input: child.stdout }).on("line", (line) => {
      if (line.startsWith("bound ")) resolve(JSON.parse(line.slice(6)));
    });
    child.once("exit", () => reject(new Error("server-everything exited.")));
  });
  expect(address).toBe("127.0.0.1");
  return { url: `http://${address}:${port}/mcp`, kill };
}

afterEach(() => vi.unstubAllEnvs());

describe.each([
  ["stdio", overStdio],
  ["HTTP", overHttp],
])("server-everything over %s", (_, start) => {
  it("gives every kind of content", async () => {
    const tools = await connect({ everything: await start() });
    expect(tools.warnings).toEqual([]);
    expect(tools.instructions).toMatch(/^# Instructions from the MCP server "everything"\n\n.*Everything/);
    expect((await call(tools, "get-sum", { a: "2", b: 3 })).text).toContain("is 5");
    expect((await call(tools, "get-tiny-image")).content).toContainEqual({
      type: "image",
      mediaType: "image/png",
      data: expect.stringMatching(/^iVBOR/),
    });
    const weather = await call(tools, "get-structured-content", { location: "Chicago" });
    expect(JSON.parse(weather.text)).toHaveProperty("temperature");
    expect((await call(tools, "get-resource-links", { count: 2 })).text.match(/\[Resource demo:/g)).toHaveLength(2);
    for (const resourceType of ["Text", "Blob"]) {
      const { text } = await call(tools, "get-resource-reference", { resourceType });
      expect(text).toMatch(/\[Resource demo:.*\]\nResource 1/);
    }
    expect((await call(tools, "get-resource-reference", { resourceId: -1 })).isError).toBe(true);
  });

  it("reports progress, and still answers after a cancel", async () => {
    const tools = await connect({ everything: await start() });
    const { loop } = makeLoop([LONG_CALL], { tools });
    const progress = nextEvent(loop, "tool_progress");
    const failure = failureOf(loop.run("Go."));
    expect((await progress).progress).toEqual({ progress: 1, total: 1_000 });
    loop.cancel();
    expect((await failure).code).toBe("cancelled");
    expect((await call(tools, "echo", { message: "still here" })).text).toContain("still here");
  });
});

describe("server-everything", () => {
  it("sees no model key", async () => {
    vi.stubEnv("ANTHROPIC_API_KEY", "hidden");
    const { text } = await call(await connect({ everything: overStdio() }), "get-env");
    expect(JSON.parse(text)).toHaveProperty("PATH");
    expect(text).not.toContain("hidden");
  });

  it("gets a new session when it has lost the old one, which it answers with 400", async () => {
    const server = await overHttp();
    const fetches = vi.spyOn(globalThis, "fetch");
    onTestFinished(() => fetches.mockRestore());
    const tools = await connect({ everything: server });
    const headers = new Headers(fetches.mock.lastCall?.[1]?.headers);
    expect((await fetch(server.url, { method: "DELETE", headers })).status).toBe(200);
    expect((await fetch(server.url, { method: "POST", headers, body: "{}" })).status).toBe(400);
    const results = await Promise.all(["a", "b", "c"].map((message) => call(tools, "echo", { message })));
    expect(results.map(({ text }) => text)).toEqual(["Echo: a", "Echo: b", "Echo: c"]);
  });

  it("killed during an HTTP call is a tool error, as is the next call", async () => {
    const server = await overHttp();
    const tools = await connect({ everything: server });
    const { loop } = makeLoop([LONG_CALL, "Sorry."], { tools });
    loop.on("tool_progress", server.kill);
    const [result] = resultsIn((await loop.run("Go.")).messages);
    expect(textIn(result?.content ?? [])).toContain("The connection broke");
    expect((await call(tools, "echo", { message: "hello" })).text).toMatch(/gave no result.*ECONNREFUSED/);
  });
});

describe("server-filesystem", () => {
  it("reads freely, writes after approval, and has its errors passed on", async () => {
    const folder = tempFolder();
    const path = join(folder, "note.txt");
    const tools = await connect(
      { files: { command: process.execPath, args: [FILESYSTEM, folder] } },
      { trustReadOnlyHints: true, needsApproval: ({ readOnly }) => !readOnly },
    );
    const read = { name: "read_text_file", input: { path } };
    const write = { name: "write_file", input: { path, content: "blåbær" } };
    const asked: string[] = [];
    const { loop } = makeLoop([{ calls: [read, write, read] }, "Done."], {
      tools,
      onApproval: ({ name }) => asked.push(name) > 0,
    });
    const [missing, , found] = resultsIn((await loop.run("Go.")).messages);
    expect(asked).toEqual(["write_file"]);
    expect(missing?.isError).toBe(true);
    expect(textIn(found?.content ?? [])).toBe("blåbær");
    expect(readFileSync(path, "utf8")).toBe("blåbær");
  });
});
