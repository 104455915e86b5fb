import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type McpConfig, mcpTools } from "steadyloop/mcp";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { calls, failureOf, makeLoop, outline } from "../../support/harness.js";
import { eventually, isRunning, tempFolder } from "../shell/processes.js";
import { call, connect, httpServer, namesIn, stdioServer } from "./servers.js";

afterEach(() => vi.unstubAllEnvs());

function trackedServer(plan: object) {
  const pidFile = join(tempFolder(), "pids");
  const running = (): number[] => JSON.parse(readFileSync(pidFile, "utf8")).filter(isRunning);
  return { config: stdioServer({ ...plan, pidFile }), running, started: () => existsSync(pidFile) };
}

it("tells a server the name and version in package.json", async () => {
  const { name, version } = JSON.parse(readFileSync(new URL("../../../package.json", import.meta.url), "utf8"));
  const { url } = await httpServer({ tools: ["client"] });
  const told = JSON.parse((await call(await connect({ a: { url } }), "client")).text);
  expect(told, "CLIENT_INFO in src/toolkits/mcp/session.ts").toEqual({ name, version });
});

it("gives the servers' instructions for the system prompt, each of bounded length", async () => {
  const [a, b, c] = await Promise.all(
    [{ instructions: " Ask first.\n" }, {}, { instructions: "x".repeat(9_000) }].map(httpServer),
  );
  const { instructions } = await connect({ a, b, c } as McpConfig["mcpServers"]);
  expect(instructions).toBe(
    `# Instructions from the MCP server "a"\n\nAsk first.\n\n# Instructions from the MCP server "c"\n\n${"x".repeat(8_000)}…`,
  );
  expect((await connect({})).instructions).toBe("");
});

describe("a config", () => {
  it.each([
    [{}, /mcpServers must be an object/],
    [{ mcpServers: { a: {} } }, /\["a"\] must have either "command" or "url"/],
    [{ mcpServers: { a: { command: "x", args: "y" } } }, /args must be an array/],
    [{ mcpServers: { a: { url: "nowhere" } } }, /url must be an http or https URL/],
  ])("of %j is refused", async (config, message) => {
    expect((await failureOf(mcpTools(config as McpConfig))).message).toMatch(message);
  });

  it("may hold disabled servers, and fields for other programs", async () => {
    const server = { command: "never-started", disabled: true, autoApprove: [] };
    expect(namesIn(await connect({ a: server, b: { command: "never-started", enabled: false } }))).toEqual([]);
  });
});

describe.skipIf(process.platform === "win32")("a stdio server", () => {
  it("gets its own variables and no model key, and may be noisy", async () => {
    vi.stubEnv("OPENAI_API_KEY", "hidden");
    const tools = await connect({ a: { ...stdioServer({ tools: ["env"], noisy: true }), env: { OWN: "given" } } });
    const env = JSON.parse((await call(tools, "env")).text);
    expect([env.OWN, env.OPENAI_API_KEY, env.PATH]).toEqual(["given", undefined, process.env.PATH]);
  });

  it.each([
    [{ command: "/nonexistent/server" }, 'Its command "/nonexistent/server" was not found.'],
    [{ command: "true", cwd: "/nonexistent" }, "Its folder /nonexistent does not exist."],
    [
      { command: "sh", args: ["-c", "echo no token >&2; exit 2"] },
      "It exited with code 2. Its standard error ends with:\nno token",
    ],
    [{ command: "sleep", args: ["60"] }, "No answer came in 100 ms (connectTimeoutMs)."],
  ])("of %j says why it did not start", async (a, why) => {
    const failure = await failureOf(connect({ a }, why.includes("100 ms") ? { connectTimeoutMs: 100 } : {}));
    expect(failure.message).toBe(`The MCP server "a" did not start. ${why}`);
  });

  it("that dies gives tool errors with its last words, though its helper holds the pipes", async () => {
    const server = trackedServer({ tools: ["die", "echo"], helper: true });
    const tools = await connect({ a: server.config });
    expect((await call(tools, "die")).text).toMatch(/exited with code 7\. Its standard error ends with:\nout of luck$/);
    await eventually(server.running).toEqual([]);
  });

  it("that has died is started again, once, and the call that it died in is not repeated", async () => {
    const server = trackedServer({ tools: ["die", "echo"] });
    const tools = await connect({ a: server.config }, { maxRestarts: 1 });
    expect((await call(tools, "die")).text).toContain("the call may have run");
    expect([server.running(), tools.warnings]).toEqual([[], []]);
    const results = await Promise.all([1, 2].map((n) => call(tools, "echo", { n })));
    expect(results.map(({ text }) => text)).toEqual(['{"n":1}', '{"n":2}']);
    expect(tools.warnings).toEqual([expect.stringMatching(/^The MCP server "a" was started again.*code 7/)]);
    await tools.close();
    expect(server.running()).toEqual([]);
  });

  it("that cannot start again is tried a bounded number of times", async () => {
    const { command, args } = stdioServer({ tools: ["die", "echo"] });
    const log = join(tempFolder(), "log");
    const script = 'if [ -e "$0" ]; then printf x >> "$0"; exit 2; fi; : > "$0"; exec "$@"';
    const tools = await connect({ a: { command: "sh", args: ["-c", script, log, command, ...args] } });
    await call(tools, "die");
    for (let n = 0; n < 3; n++) {
      expect((await call(tools, "echo")).text).toContain("so the call did not run. It exited with code 2.");
    }
    expect((await call(tools, "echo")).text).toContain("has had its 3 restarts (maxRestarts)");
    expect(readFileSync(log, "utf8")).toBe("xxx");
  });

  it("is gone after close, with its helper, even if it ignores SIGTERM", async () => {
    const server = trackedServer({ tools: ["hang"], helper: true, stubborn: true });
    const tools = await connect({ a: server.config });
    expect(server.running()).toHaveLength(2);
    const pending = call(tools, "hang");
    await tools[Symbol.asyncDispose]();
    expect(server.running()).toEqual([]);
    expect((await pending).text).toContain("closed");
    expect((await call(tools, "hang")).text).toContain("has been closed");
  });

  it("is gone when the start is cancelled", async () => {
    const server = trackedServer({});
    const silent = await httpServer();
    silent.state.silent = true;
    const controller = new AbortController();
    const failure = failureOf(connect({ a: server.config, silent }, { signal: controller.signal }));
    await eventually(server.started).toBe(true);
    controller.abort();
    expect((await failure).code).toBe("cancelled");
    expect(server.running()).toEqual([]);
  });

  it("that fails takes the others with it, unless failures are skipped", async () => {
    const good = await httpServer();
    const gate = join(tempFolder(), "gate");
    const server = stdioServer({ pidFile: gate });
    const late = { command: "sh", args: ["-c", 'until [ -s "$0" ]; do sleep 0.02; done', gate] };
    await failureOf(connect({ server, late }));
    expect(JSON.parse(readFileSync(gate, "utf8")).filter(isRunning)).toEqual([]);

    const tools = await connect({ good, bad: { command: "false" } }, { skipFailed: true });
    expect(namesIn(tools)).toEqual(["echo"]);
    expect(tools.warnings).toEqual(['The MCP server "bad" did not start. It exited with code 1.']);
  });
});

describe("an HTTP server", () => {
  it("gets the headers with every request, and is told when the session ends", async () => {
    const { url, requests } = await httpServer();
    await (await connect({ a: { url, headers: { authorization: "Bearer test" } } })).close();
    expect(new Set(requests.map(({ headers }) => headers.authorization))).toEqual(new Set(["Bearer test"]));
    expect(requests.map(({ method }) => method)).toContain("DELETE");
  });

  it("that refuses or is silent gives a clear error, without the secret in its address", async () => {
    const { url, state } = await httpServer();
    const a = { url: `${url}?key=hidden` };
    state.status = 401;
    const { message } = await failureOf(connect({ a }));
    expect(message).toMatch(/did not start\. It answered with HTTP 401\..*No entry/);
    expect(message).not.toContain("hidden");
    state.silent = true;
    expect((await failureOf(connect({ a }, { connectTimeoutMs: 30 }))).message).toContain("No answer came in 30 ms");
  });

  it("that dies in a call gives a tool error at once, and the run goes on", async () => {
    const server = await httpServer({ tools: ["hang"] });
    const { loop } = makeLoop([calls("hang"), "Sorry."], { tools: await connect({ a: server }) });
    loop.on("tool_progress", server.stop);
    expect(outline((await loop.run("Go.")).messages)[2]).toContain("The connection broke before the answer came");
  });

  it("that answers 400 in a session that it knows is not sent the call again", async () => {
    const server = await httpServer({ tools: ["grumble"] });
    expect((await call(await connect({ a: server }), "grumble")).text).toContain("HTTP 400");
    expect(server.ran).toEqual(["grumble"]);
  });

  it("that forgets every session gets a bounded number, and more after a pause or an answer", async () => {
    const server = await httpServer();
    const tools = await connect({ a: server }, { maxRestarts: 2 });
    server.state.forgetful = true;
    for (let n = 0; n < 5; n++) expect((await call(tools, "echo")).isError).toBe(true);
    expect(server.requests.filter(({ headers }) => !headers["mcp-session-id"])).toHaveLength(3);
    server.state.forgetful = false;
    const later = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 301_000);
    onTestFinished(() => later.mockRestore());
    for (let n = 0; n < 3; n++, server.state.session++) expect((await call(tools, "echo")).text).toBe("{}");
  });

  it.each([404, 400])("that answers %i for a session that it has forgotten gets one new one", async (lostStatus) => {
    const server = await httpServer();
    server.state.lostStatus = lostStatus;
    const tools = await connect({ a: server });
    server.state.session++;
    const results = await Promise.all([1, 2].map((n) => call(tools, "echo", { n })));
    expect(results.map(({ text }) => text)).toEqual(['{"n":1}', '{"n":2}']);
    expect(server.requests.filter(({ headers }) => !headers["mcp-session-id"])).toHaveLength(2);
    expect(server.ran).toEqual(["echo", "echo"]);
  });
});

describe("a server that knows only the protocol of 2026", () => {
  it.each([
    ["stdio", stdioServer],
    ["HTTP", httpServer],
  ])("works over %s", async (_, start) => {
    const tools = await connect({ a: await start({ modern: true }) });
    expect((await call(tools, "echo", { n: 1 })).text).toBe('{"n":1}');
  });
});
