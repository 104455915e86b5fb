import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Browser, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { chunk, DONE, streamed } from "../support/chat-completions.js";
import { mockServer, sse } from "../support/mock-server.js";
import { bundle } from "./bundle.js";
import { launchChromium } from "./servers/chromium.js";
import { startPostgres } from "./servers/postgres.js";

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

interface Storage {
  readonly folder: string;
  /** All that the server has, which keeps the developer's DATABASE_URL out. */
  readonly env: Record<string, string>;
}

interface Example {
  readonly url: string;
  kill(): Promise<void>;
  restart(): Promise<Example>;
  refunds(): string[];
}

async function startExample({ folder, env }: Storage, ...flags: string[]): Promise<Example> {
  const server = spawn(
    process.execPath,
    [join(example, ".build/server.js"), "--port", "0", "--sessions", folder, ...flags],
    {
      env,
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
  const restart = () => startExample({ folder, env }, ...flags, "--port", new URL(url).port);
  return { url, kill, restart, refunds: () => output.match(/^Refunded.*/gm) ?? [] };
}

async function send(page: Page, text: string): Promise<void> {
  await page.getByLabel("Message").fill(text);
  await button(page, "Send").click();
}

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const shown = (page: Page, text: string) => page.locator("main").getByText(text).waitFor();
const onFiles = (): Storage => ({ folder: newFolder(), env: {} });

/** The example on files, with a model that gives these replies. */
async function visitWith(...replies: Parameters<typeof mockServer>): Promise<Page> {
  const model = await mockServer(...replies);
  return visit((await startExample(onFiles(), "--model", "mock", "--base-url", model.baseURL)).url);
}

async function isInView(part: Locator): Promise<boolean> {
  const [box, view] = [await part.boundingBox(), await part.page().locator("main").boundingBox()];
  return box !== null && view !== null && box.y >= view.y && box.y + box.height <= view.y + view.height;
}

/** Once the reply is over, a reload shows what the page shows. */
async function expectSameAfterReload(page: Page): Promise<void> {
  await button(page, "Send").waitFor();
  const before = await page.locator("main").innerText();
  await page.reload();
  await expect.poll(() => page.locator("main").innerText(), { timeout: 10_000 }).toBe(before);
}

beforeAll(() => node("node_modules/rolldown/bin/cli.mjs", "-c", join(example, "rolldown.config.mjs")));

describe.each(["files", "Postgres"])("the chat example on %s", (kind) => {
  const env: Record<string, string> = {};
  const storage = (): Storage => ({ folder: newFolder(), env });
  beforeAll(async () => {
    if (kind === "files") return undefined;
    const { url, stop } = await startPostgres();
    env.DATABASE_URL = url;
    return stop;
  });

  it("keeps an approval through a reload and a killed server, and refunds once for two tabs", async () => {
    const first = await startExample(storage());
    const page = await visit(first.url);
    await send(page, "Refund order 7");
    await button(page, "Approve").waitFor();
    await expectSameAfterReload(page);
    const other = await visit(page.url());
    await button(other, "Approve").waitFor();

    await first.kill();
    await button(page, "Approve").click();
    await shown(page, "Not sent");
    const second = await first.restart();
    await button(page, "Retry").click();
    for (const tab of [page, other]) await shown(tab, "The refund is on its way.");
    expect(await other.locator("article.assistant").count()).toBe(1);
    await expect.poll(() => page.getByRole("alert").count(), { timeout: 10_000 }).toBe(0);
    await expectSameAfterReload(page);

    await send(other, "Refund order 8");
    await button(page, "Deny").click();
    await shown(other, "The order was not refunded.");
    await second.kill();
    expect([...first.refunds(), ...second.refunds()]).toEqual(["Refunded 250 euros for order 7."]);
  });

  it("refunds the amount that was entered, and asks again if that is too much", async () => {
    const server = await startExample(storage());
    const page = await visit(server.url);
    await send(page, "Refund order 7");
    await page.getByLabel("Amount").fill("900");
    await button(page, "Approve").click();
    await page.getByRole("alert").filter({ hasText: "500" }).waitFor();
    await page.getByLabel("Amount").fill("50");
    await button(page, "Approve").click();
    await shown(page, "The refund is on its way.");
    expect(await page.locator("dd").allInnerTexts()).toEqual(["7", "50"]);
    await expectSameAfterReload(page);
    await server.kill();
    expect(server.refunds()).toEqual(["Refunded 50 euros for order 7."]);
  });

  it("goes on streaming after a reload, stops, and retries a failure", async () => {
    let reply: ServerResponse | undefined;
    const model = await mockServer(
      (response, request) => {
        reply = response;
        sse([chunk({ content: "Good " })], "hang")(response, request);
      },
      sse([chunk({ content: "Once upon" })], "hang"),
      (response) => void response.writeHead(401).end("{}"),
      streamed([{ content: "Here I am." }]),
    );
    const { url } = await startExample(storage(), "--model", "mock", "--base-url", model.baseURL);
    const page = await visit(url);
    await send(page, "Hello");
    await shown(page, "Good");
    await page.reload();
    await shown(page, "Good");
    reply?.end(`data: ${JSON.stringify(chunk({ content: "morning." }, "stop"))}\n\n${DONE}`);
    await shown(page, "Good morning.");

    await send(page, "A story");
    await shown(page, "Once upon");
    await button(page, "Stop").click();
    await shown(page, "Stopped");
    await page.reload();
    await shown(page, "Once upon");

    await send(page, "Anyone there?");
    await shown(page, "The model could not answer");
    await expectSameAfterReload(page);
    await button(page, "Retry").click();
    await shown(page, "Here I am.");
    await expectSameAfterReload(page);
    expect(model.requests).toHaveLength(4);
  });
});

describe("the chat example", () => {
  it("type-checks against the real useChat", async () => {
    const { stdout } = await node("node_modules/typescript/bin/tsc", "-p", example).catch((error) => error);
    expect(stdout).toBe("");
  });

  it("says that a message cancelled an approval, keeps an unsent one, and is true after Back", async () => {
    const server = await startExample(onFiles());
    const page = await visit(server.url);
    await send(page, "Refund order 71");
    await button(page, "Approve").waitFor();
    await send(page, "Refund order 72");
    await shown(page, "The call was cancelled");
    await button(page, "Approve").click();
    await shown(page, "The refund is on its way.");
    await page.getByRole("link", { name: "New chat" }).click();
    await page.getByRole("link", { name: "Refund order 71" }).waitFor();
    await page.goBack();
    await shown(page, "The refund is on its way.");
    await button(page, "Send").waitFor();
    expect([await button(page, "Approve").count(), server.refunds()]).toEqual([
      0,
      ["Refunded 250 euros for order 72."],
    ]);

    await server.kill();
    await page.getByLabel("Message").fill("Two");
    for (const key of ["Shift+Enter", "2", "Enter"]) await page.keyboard.press(key);
    await shown(page, "Not sent");
    expect(await page.locator(".user p").last().innerText()).toBe("Two\n2");
    await server.restart();
    await page.getByText("cannot be reached").waitFor({ state: "hidden" });
    await button(page, "Send again").click();
    await page.locator("main strong", { hasText: "script" }).waitFor();
  });

  it("keeps every unsent message, also through a reload, and follows the session meanwhile", async () => {
    const server = await startExample(onFiles());
    const page = await visit(server.url);
    await send(page, "Refund order 74");
    await button(page, "Approve").click({ trial: true });
    await server.kill();
    for (const text of ["Refund order 1", "Refund order 2"]) {
      await send(page, text);
      await page.locator("article", { hasText: text }).getByText("Not sent").waitFor();
    }
    await server.restart();
    await button(await visit(page.url()), "Approve").click();
    await shown(page, "The refund is on its way.");
    expect(await page.locator("main").innerText()).not.toContain("fetch");
    await expectSameAfterReload(page);

    await button(page, "Discard").last().click();
    await button(page, "Send again").click();
    await button(page, "Approve").waitFor();
    expect(await page.locator(".user").allInnerTexts()).toEqual(["Refund order 74", "Refund order 1"]);
  });

  it("shows an approval as cancelled while the reply to the next message streams", async () => {
    const call = {
      index: 0,
      id: "c1",
      type: "function",
      function: { name: "refund", arguments: '{"order":71,"amount":20}' },
    };
    const page = await visitWith(
      streamed([{ tool_calls: [call] }], "tool_calls"),
      sse([chunk({ content: "Well" })], "hang"),
    );
    await send(page, "Refund order 71");
    await button(page, "Approve").waitFor();
    await send(page, "Never mind");
    await shown(page, "Well");
    await shown(page, "The call was cancelled");
    expect([await button(page, "Approve").count(), await button(page, "Stop").count()]).toEqual([0, 1]);
  });

  it("scrolls to a sent message, shows a sign until the first word, and takes a double click as one", async () => {
    let answer: (response: ServerResponse) => void = () => undefined;
    const asked = new Promise<ServerResponse>((resolve) => (answer = resolve));
    const page = await visitWith(streamed([{ content: "A line.\n\n".repeat(100) }]), (response) => answer(response));
    await send(page, "The first");
    await page.getByText("A line.").nth(99).waitFor();
    await page.locator("main").getByText("The first").scrollIntoViewIfNeeded();
    expect(await isInView(page.getByText("A line.").last())).toBe(false);

    await page.getByLabel("Message").fill("The second");
    await button(page, "Send").dblclick({ delay: 100 });
    const reply = await asked;
    for (const sign of [page.locator(".user").last(), page.getByRole("status")])
      await expect.poll(() => isInView(sign)).toBe(true);
    reply.writeHead(200, { "content-type": "text/event-stream" });
    reply.write(`data: ${JSON.stringify(chunk({ content: "At last" }))}\n\n`);
    await shown(page, "At last");
    expect([await page.getByRole("status").count(), await button(page, "Stop").count()]).toEqual([0, 1]);
  });

  it("renders Markdown but no HTML, image or script link, and fits a phone", async () => {
    const content = [
      "\\*plain\\* &amp; ~~gone~~  \nnext",
      "---",
      `| a | b |\n|---|---|\n| 1 | ${"wide".repeat(40)} |`,
      "<script>document.title = 1</script>",
      "<b>bold</b> ![a picture](/picture.png) [link](javascript:void(0))",
    ].join("\n\n");
    const page = await visitWith(streamed([{ content }]));
    await page.setViewportSize({ width: 375, height: 667 });
    await send(page, "Markdown");
    await shown(page, "<b>bold</b> a picture link");
    await shown(page, "<script>document.title = 1</script>");
    await shown(page, "*plain* & gone");
    const count = (selector: string) => page.locator("main").locator(selector).count();
    expect(await Promise.all(["del", "br", "hr", "table"].map(count))).toEqual([1, 1, 1, 1]);
    expect(await count("script, b, img, [href^=javascript]")).toBe(0);
    expect(await page.locator("main").evaluate((main) => main.scrollWidth)).toBe(375);

    await button(page, "Chats").click();
    const [header, list] = [await page.locator("header").boundingBox(), await page.locator("nav").boundingBox()];
    expect(list).toEqual({ x: 0, y: header?.height, width: 375, height: 667 - (header?.height ?? 0) });
  });

  it("refuses another site's request, and a malformed or oversized one", async () => {
    const { url } = await startExample(onFiles());
    const post = async (body: string, more = {}) => {
      const headers = { "content-type": "application/json", ...more };
      return (await fetch(`${url}/api/chat`, { method: "POST", body, headers })).status;
    };
    expect(await post("{}", { origin: "https://example.com" })).toBe(403);
    expect(await post("{}")).toBe(400);
    expect(await post("{")).toBe(400);
    expect(await post(" ".repeat(5_000_000))).toBe(413);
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
