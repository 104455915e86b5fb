import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { chunk, DONE, streamed } from "../support/chat-completions.js";
import { mockServer, sse } from "../support/mock-server.js";
import { bundle } from "./bundle.js";
import { launchChromium } from "./servers/chromium.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const example = join(root, "examples/web-chat");
const node = (...args: string[]) => promisify(execFile)(process.execPath, args, { cwd: root });

let browser: Browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

async function visit(url: string): Promise<Page> {
  const page = await browser.newPage();
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(url);
  return page;
}

function newFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "web-chat-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

async function startExample(sessions: string, ...flags: string[]) {
  // An empty environment keeps the developer's DATABASE_URL out.
  const server = spawn(
    process.execPath,
    [join(example, ".build/server.js"), "--port", "0", "--sessions", sessions, ...flags],
    {
      env: {},
      stdio: ["ignore", "pipe", "inherit"],
    },
  );
  const closed = once(server, "close");
  const kill = async () => {
    server.kill("SIGKILL");
    await closed;
  };
  onTestFinished(kill);
  let output = "";
  const url = await new Promise<string>((resolve, reject) => {
    server.stdout.on("data", (data) => {
      output += data;
      const address = /Open (\S+)\n/.exec(output)?.[1];
      if (address) resolve(address);
    });
    server.once("close", () => reject(new Error("The example's server ended before it listened.")));
  });
  return { url, kill, refunds: () => output.match(/^Refunded.*/gm) ?? [] };
}

async function send(page: Page, text: string): Promise<void> {
  await page.getByLabel("Message").fill(text);
  await page.getByRole("button", { name: "Send" }).click();
}

describe("the chat example", () => {
  beforeAll(() => node("node_modules/rolldown/bin/cli.mjs", "-c", join(example, "rolldown.config.mjs")));

  it("type-checks against the real useChat", async () => {
    const { stdout } = await node("node_modules/typescript/bin/tsc", "-p", example).catch((error) => error);
    expect(stdout).toBe("");
  });

  it("keeps an approval through a reload and a killed server, and refunds once", async () => {
    const sessions = newFolder();
    const first = await startExample(sessions);
    const page = await visit(first.url);
    await page.getByText("Scripted replies").waitFor();
    const answered = page.waitForEvent("requestfinished", (request) => request.method() === "POST");
    await send(page, "Refund order 7");
    await answered;
    const approve = page.getByRole("button", { name: "Approve" });
    await approve.waitFor();
    const paused = await page.locator("main").innerText();

    await page.reload();
    await approve.waitFor();
    expect(await page.locator("main").innerText()).toBe(paused);

    await first.kill();
    const second = await startExample(sessions);
    await page.goto(second.url + new URL(page.url()).search);
    await approve.dblclick();
    await page.getByText("The refund is on its way.").waitFor();
    expect(await page.locator("article.assistant").count()).toBe(1);
    expect(await page.getByRole("alert").count()).toBe(0);
    const finished = await page.locator("main").innerText();

    await page.reload();
    await page.getByText("The refund is on its way.").waitFor();
    expect(await page.locator("main").innerText()).toBe(finished);

    await send(page, "Refund order 8");
    await page.getByRole("button", { name: "Deny" }).click();
    await page.getByText("The order was not refunded.").waitFor();
    await second.kill();
    expect([...first.refunds(), ...second.refunds()]).toEqual(["Refunded order 7."]);
  });

  it("shows a named model's words as they come, and finishes the reply when the page is left", async () => {
    let reply: ServerResponse | undefined;
    const model = await mockServer((response, request) => {
      reply = response;
      sse([chunk({ content: "Good " })], "hang")(response, request);
    });
    const { url } = await startExample(newFolder(), "--model", "mock", "--base-url", model.baseURL);
    const page = await visit(url);
    await send(page, "Hello");
    await page.getByText("Good").waitFor();

    await page.reload();
    await send(page, "Anyone there?");
    await page.getByText("This chat is busy").waitFor();

    reply?.end(`data: ${JSON.stringify(chunk({ content: "morning." }, "stop"))}\n\n${DONE}`);
    const id = new URL(page.url()).searchParams.get("chat");
    const stored = async () => (await fetch(`${url}/api/chat?id=${id}`)).text();
    await expect.poll(stored, { timeout: 10_000 }).toContain("Good morning.");
  });

  it("refuses another site's request, and a malformed one", async () => {
    const { url } = await startExample(newFolder());
    const post = async (body: string, headers = {}) =>
      (await fetch(`${url}/api/chat`, { method: "POST", body, headers })).status;
    expect(await post("{}", { origin: "https://example.com" })).toBe(403);
    expect(await post("{}")).toBe(400);
    expect(await post("{")).toBe(400);
  });
});

const IN_BROWSER = `
import { BareLoop, tool } from "steadyloop";
import { openai } from "steadyloop/openai";
export * from "steadyloop/ai-sdk";

const title = tool({ name: "title", description: "The page's title", input: { type: "object" }, execute: () => document.title });
const loop = new BareLoop({ client: openai({ model: "mock", baseURL: location.origin + "/v1" }), tools: [title] });
document.title = "Inside Chromium";
document.body.textContent = (await loop.run("Where are you?")).text;
`;

it("bundles for a browser with no Node module, and runs a tool turn there", async () => {
  const { code, imports, dynamicImports, warnings } = await bundle(IN_BROWSER);
  expect({ warnings, imports }).toEqual({ warnings: [], imports: [] });
  expect(dynamicImports.filter((name) => name.startsWith("node:"))).toEqual([]);

  const call = { index: 0, id: "c1", type: "function", function: { name: "title", arguments: "{}" } };
  const model = await mockServer(
    streamed([{ tool_calls: [call] }], "tool_calls"),
    streamed([{ content: "In a browser." }]),
  );
  const page = await visit("about:blank");
  // The page shares the mock's origin, so that the mock needs no CORS.
  await page.route("**/page", (route) => route.fulfill({ contentType: "text/html", body: "<body></body>" }));
  await page.goto(new URL("/page", model.baseURL).href);
  await page.addScriptTag({ type: "module", content: code });
  await page.getByText("In a browser.").waitFor();
  expect(model.requests[1]?.body.messages).toContainEqual({
    role: "tool",
    tool_call_id: "c1",
    content: "Inside Chromium",
  });
});
