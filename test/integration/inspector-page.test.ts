import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { BareLoop, memoryStore, readRequest, type SessionStore, tool } from "steadyloop";
import { inspector } from "steadyloop/inspector";
import { fileStore } from "steadyloop/node";
import { type ScriptedReply, scriptedClient } from "steadyloop/testing";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { launchChromium } from "./servers/chromium.js";

const PATH = "/admin/agents";
const SAMPLE = "sample=1&session=sample";

let browser: Browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

/** Opens the real handler under a path. Every test also fails on an error, a breach of the policy or a stray request. */
async function visit(store: SessionStore, fragment = "", options: BrowserContextOptions = {}) {
  const handle = inspector({ store, authorize: () => true });
  const site = { isDown: false, asked: "" };
  const server = createServer(async ({ url }, outgoing) => {
    site.asked += url;
    if (site.isDown) return void outgoing.destroy();
    const response = await handle(new Request(`http://127.0.0.1${url}`));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}${PATH}`;

  const page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  page.setDefaultTimeout(15_000);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().split(/[?#]/)[0] === base || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    server.close();
    server.closeAllConnections();
    expect(faults).toEqual([]);
  });
  await page.goto(`${base}#${fragment}`);
  return { page, site, list: page.locator(".list"), detail: page.getByRole("region", { name: "Details" }) };
}

const echo = tool({ name: "echo", input: { type: "object" }, execute: ({ text }) => String(text) });
const echoing = (text: string): ScriptedReply => ({ calls: [{ name: "echo", input: { text } }] });

async function record(store: SessionStore, sessionId: string, input: string, replies: ScriptedReply[]) {
  const loop = await BareLoop.open({ store, sessionId, client: scriptedClient(replies), tools: [echo] });
  await loop.run(input).catch(() => undefined);
  await loop.close();
}

const eventually = <T>(read: () => Promise<T>) => expect.poll(read, { timeout: 15_000, interval: 25 });
const sees = (part: Page | Locator, text: string | RegExp) => part.getByText(text).first().waitFor();
const onTurn = (page: Page, turn: number) => page.getByRole("heading", { name: `Turn ${turn}`, exact: true }).waitFor();
const clipboard = (page: Page) => page.evaluate<string>("navigator.clipboard.readText()");

async function isInView(part: Locator): Promise<boolean> {
  const [box, view] = [await part.boundingBox(), await part.page().locator(".timeline").boundingBox()];
  return box !== null && view !== null && box.y >= view.y - 1 && box.y + box.height <= view.y + view.height + 1;
}

describe("the sample", () => {
  it("is offered by an empty store, and shows what happened, down to a sub-agent", async () => {
    const { page, list, detail } = await visit(memoryStore());
    await page.getByRole("link", { name: "Open the sample" }).click();
    for (const text of [/Retry after .*rate limit/, "Handed off to billing", "Approved after", /Compacted from/])
      await sees(list, text);

    await list.getByText("Compacted from").click();
    await sees(detail.getByRole("article"), "The claim CL-5531 is open");
    await sees(list.locator(".selected"), /k · \$0/);
    expect(await list.innerText()).toMatch(/Paused for 1m 30s\s+refund/);
    await page.keyboard.press("/");
    await page.locator("input[type=search]:focus").waitFor();
    await sees(detail, "The claim CL-5531 is open");
    await page.keyboard.press("Escape");
    await list.getByRole("link", { name: /Sub-agent: 3 turns/ }).click();
    await sees(detail, "It counts as lost");
    await page.keyboard.press("2");
    await sees(detail, "You trace parcels");
    await page.keyboard.press("u");
    await sees(list, "Handed off to billing");
  });

  it("puts the unknown outcome first, and leads to its call", async () => {
    const { page, site, list, detail } = await visit(memoryStore(), SAMPLE);
    const alarm = page.getByRole("link", { name: "1 unknown outcome" });
    await alarm.waitFor();
    expect(site.asked).not.toContain("api=effects");
    await alarm.click();
    await sees(list, "in a sub-agent");
    expect(await list.locator(".effect").first().innerText()).toMatch(/^refund[\s\S]*outcome unknown/);
    await page.getByRole("region", { name: "Unknown outcomes" }).getByRole("link").click();
    await sees(detail.locator(".linked"), "ch_72");
  });

  it("marks each cache break with its cause, and shows what changed", async () => {
    const { page, detail } = await visit(memoryStore(), `${SAMPLE}&turn=1`);
    await page.getByRole("button", { name: /cache breaks/ }).waitFor();
    await page.keyboard.press("b");
    await sees(detail, /Cache break.*rewind/i);
    await sees(detail.locator(".removed"), "A replacement, please.");

    await page.getByRole("link", { name: "cache: tools" }).click();
    await sees(detail.locator("ins"), "Never repeat a refund");
    await sees(detail.locator("del"), "answer the customers of");
    await sees(detail.locator(".tools-added"), "refund");
    const bar = await page.locator(".plot .current").boundingBox();
    await page.mouse.move((bar?.x ?? 0) + 5, (bar?.y ?? 0) + 40);
    await sees(page.locator(".tip"), "The tools and the system prompt changed.");
    await page.mouse.click((bar?.x ?? 0) - 5, (bar?.y ?? 0) + 40);
    await onTurn(page, 11);
  });

  it("works by keyboard, and keeps the turn and the theme through a reload", async () => {
    const { page, detail } = await visit(memoryStore(), SAMPLE, { colorScheme: "dark" });
    await onTurn(page, 16);
    await page.keyboard.type("gjjk");
    await onTurn(page, 2);
    await page.keyboard.type("t14\n");
    await sees(detail, "The payment service did not answer");
    await page.keyboard.type("/dundee");
    await sees(detail.locator("mark"), "Dundee");
    await page.keyboard.type(" (jk");
    await sees(detail, "Not in this request");
    await page.keyboard.press("Escape");

    await page.keyboard.press("?");
    await page.getByRole("dialog").waitFor();
    for (const key of ["j", "Escape", "y"]) await page.keyboard.press(key);
    await eventually(() => clipboard(page)).toContain(`${PATH}#${SAMPLE}&turn=14`);

    const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    expect(await background()).not.toBe("rgb(255, 255, 255)");
    await page.keyboard.press("d");
    await page.reload();
    await onTurn(page, 14);
    await sees(detail, "You work in billing");
    expect(await background()).toBe("rgb(255, 255, 255)");
  });

  it("fits a phone, one pane at a time", async () => {
    const { page, list, detail } = await visit(memoryStore(), SAMPLE, { viewport: { width: 375, height: 700 } });
    const widths = () => page.evaluate("[document.body, document.querySelector('main')].map((e) => e.scrollWidth)");
    await sees(list, "Handed off");
    expect([await detail.isVisible(), await widths()]).toEqual([false, [375, 375]]);
    await list.getByText("Let me look at your order.").click();
    await sees(detail, "find_order");
    expect([await list.isVisible(), await widths()]).toEqual([false, [375, 375]]);
    await page.getByRole("link", { name: "Back to the list" }).click();
    await list.waitFor();
  });
});

it("finds sessions by text and by state, and keeps the search on the way back", async () => {
  const store = memoryStore();
  await record(store, "a/b?c#d&e", "Find the otter", ["Found."]);
  await record(store, "second", "Find the heron", [new Error("The model broke.")]);
  const { page, list } = await visit(store);
  const titles = () => page.locator("tbody a").allInnerTexts();
  await eventually(async () => (await titles()).sort()).toEqual(["Find the heron", "Find the otter"]);
  await page.getByLabel("State").selectOption("failed");
  await eventually(titles).toEqual(["Find the heron"]);
  await page.getByLabel("Search sessions").fill("otter");
  await sees(page, "No session matches");
  await page.getByLabel("State").selectOption("");
  await eventually(titles).toEqual(["Find the otter"]);
  await page.getByLabel("Search sessions").press("Enter");
  await page.keyboard.press("Enter");
  await sees(list, "Found.");
  await page.keyboard.press("u");
  expect(await page.getByLabel("Search sessions").inputValue()).toBe("otter");
});

it("lists older sessions on request", async () => {
  const store = memoryStore();
  for (let number = 0; number < 70; number++) await record(store, `s${number}`, "Hello", ["Hi."]);
  const { page } = await visit(store);
  const older = page.getByRole("button", { name: "Show older sessions" });
  await older.click();
  await eventually(() => page.locator("tbody tr").count()).toBe(70);
  expect(await older.count()).toBe(0);
});

it("keeps apart two attempts at one turn, and shows the request that got no reply", async () => {
  const store = memoryStore();
  await record(store, "twice", "The first try", [new Error("The model broke.")]);
  await record(store, "twice", "The second try", ["It worked."]);
  const { page, list, detail } = await visit(store, "session=twice&turn=1");
  await sees(detail, "It worked.");
  await sees(list, "The model broke.");
  await list.getByText("No reply").click();
  await sees(detail.getByRole("article"), "The first try");
  expect(await detail.innerText()).not.toContain("The second try");
  await page.keyboard.type("jj");
  await sees(detail, "It worked.");
});

it("shows markup as text, loads no media, and gives the exact request", async () => {
  const markup = (where: string) => `<img src="/${where}.png"><a href="/${where}">[x](/${where})</a>`;
  const [store, sessionId] = [memoryStore(), markup("id")];
  const client = scriptedClient([
    { text: markup("reply"), calls: [{ name: "echo", input: { text: markup("call") } }] },
    "Done.",
  ]);
  const metadata = { title: markup("title") };
  const loop = await BareLoop.open({ store, sessionId, client, metadata, system: markup("system"), tools: [echo] });
  await loop.run([
    { type: "text", text: markup("input") },
    { type: "image", url: "http://127.0.0.1/picture.png" },
  ]);
  await loop.close();

  const { page, detail } = await visit(store);
  const live = () => page.locator("img, iframe, body script, a:not([href^='#'])").count();
  await sees(page, markup("id"));
  expect(await live()).toBe(0);
  await page.getByRole("link", { name: markup("title") }).click();
  await onTurn(page, 2);
  for (const [keys, ...texts] of [
    ["2", markup("system"), markup("input"), "[image, http://127.0.0.1/picture.png]"],
    ["3", markup("reply"), markup("call")],
    ["1ke", markup("call")],
  ] as const) {
    await page.keyboard.type(keys);
    for (const text of texts) await sees(detail, text);
    expect(await live()).toBe(0);
  }
  await page.keyboard.type("G4");
  await sees(detail, '"tool_result"');
  await page.getByRole("button", { name: "Copy JSON" }).click();
  await eventually(async () => JSON.parse(await clipboard(page))).toEqual(
    await readRequest(store, sessionId, { turn: 2 }),
  );
});

it("follows a live run, holds still for a reader, and recovers when the server is back", async () => {
  const store = memoryStore();
  let finish = (_: string) => {};
  let started = () => {};
  const isRunning = new Promise<void>((resolve) => (started = resolve));
  const execute = () => {
    started();
    return new Promise<string>((resolve) => (finish = resolve));
  };
  const slow = tool({ name: "slow", input: { type: "object" }, execute });
  const steps = Array.from({ length: 12 }, (_, step) => echoing(`step ${step}`));
  const client = scriptedClient([{ calls: [{ name: "slow", input: {} }] }, ...steps, "The end.", "A sequel."]);
  const loop = await BareLoop.open({ store, sessionId: "live", client, tools: [slow, echo] });
  onTestFinished(() => loop.close());
  const run = loop.run("Go");
  await isRunning;

  const { page, site, list, detail } = await visit(store, "session=live&turn=1");
  await sees(detail, "running");
  await page.getByRole("link", { name: "1 side effect not ended" }).waitFor();
  finish("It took a while.");
  await run;
  await sees(detail, "It took a while.");
  await sees(list, "The end.");
  expect(await isInView(list.getByText("Run 1"))).toBe(true);

  await page.getByRole("link", { name: "Latest" }).click();
  await onTurn(page, 14);
  site.isDown = true;
  await sees(page.getByRole("alert"), "cannot be reached");
  await loop.run("More");
  site.isDown = false;
  await sees(detail, "A sequel.");
  expect([await isInView(list.getByText("A sequel.")), await page.getByRole("alert").count()]).toEqual([true, 0]);
  await page.getByRole("img", { name: "over 15 turns" }).waitFor();
});

it("draws a bounded part of a long session, and keeps the reader's place while more loads", async () => {
  const store = memoryStore();
  const steps = Array.from({ length: 599 }, (_, step) => echoing(`step ${step + 1}.`));
  const client = scriptedClient([...steps, "The end."]);

  const loop = await BareLoop.open({ store, sessionId: "long", client, tools: [echo], contextWindow: 1_000_000 });
  await loop.run("Go", { maxTurns: 600 });
  await loop.close();

  const { page, list, detail } = await visit(store, "session=long&turn=500&tab=request");
  await sees(detail, /^(999|1,000) messages/);
  expect(await detail.getByRole("article").count()).toBe(20);
  expect(await isInView(list.getByText("step 500."))).toBe(true);
  for (let pages = 0; pages < 4; pages++) {
    // Scrolling and naming the top row happen in one task, before the page can load more.
    const top = await list.locator("ol").evaluate((box) => {
      box.scrollTop = 0;
      return box.querySelector("li .mono")?.textContent ?? "";
    });
    await eventually(() => list.locator("li .mono").first().textContent()).not.toBe(top);
    expect(await isInView(list.getByText(top))).toBe(true);
  }
  expect(await list.locator("li").count()).toBe(240);
  const bars = async () => (await page.locator(".plot path.conversation").getAttribute("d"))?.split("M").length;
  expect(await bars()).toBeLessThan(310);
  await page.keyboard.press("z");
  await page.getByRole("img", { name: "over 100 turns" }).waitFor();
  await page.keyboard.press("G");
  await eventually(
    async () => (await list.getByText("The end.").count()) > 0 && isInView(list.getByText("The end.")),
  ).toBe(true);
});

it("lays out only part of a megabyte, and finds and copies all of it", async () => {
  const store = memoryStore();
  const text = `${"A line of a long log.\n".repeat(50_000)}The needle.`;
  const messages = [
    { role: "user", content: "Read the log" },
    { role: "assistant", parts: [{ type: "tool_call", callId: "c1", name: "read", input: {} }] },
    { role: "tool", parts: [{ type: "tool_result", callId: "c1", name: "read", content: [{ type: "text", text }] }] },
  ] as const;

  const loop = await BareLoop.open({
    store,
    sessionId: "big",
    client: scriptedClient(["Read."]),
    messages,
    contextWindow: 10_000_000,
  });
  await loop.run("And?");
  await loop.close();

  const { page, detail } = await visit(store, "session=big&tab=request");
  const size = async () => (await detail.innerText()).length;
  await detail.getByRole("button", { name: "Copy all" }).click();
  await eventually(async () => (await clipboard(page)) === text).toBe(true);
  expect(await size()).toBeLessThan(2_000);
  await page.getByLabel("Find in this request").fill("NEEDLE");
  await sees(detail.locator("mark"), "needle");
  await page.getByLabel("Find in this request").fill("");
  await detail.getByRole("button", { name: "Show more" }).click();
  await eventually(size).toBeGreaterThan(50_000);
  expect(await size()).toBeLessThan(60_000);
});

it("says what version 1 did not record, and what a wrong link lacks", async () => {
  const folder = mkdtempSync(join(tmpdir(), "inspector-page-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(new URL("../fixtures/formats/journal-v1.jsonl", import.meta.url), join(folder, "journal-v1.jsonl"));
  const { page, list, detail } = await visit(fileStore(folder), "session=journal-v1&turn=1&tab=request");
  await sees(page.locator("main > .notice"), /version 1 did not record times/);
  await sees(detail, "Only the conversation is known.");
  await sees(detail, "Hello from Tromsø");
  expect(await page.locator("main").innerText()).not.toMatch(/NaN|undefined|Invalid Date/);

  await page.goto(page.url().replace("turn=1", "turn=999"));
  await sees(detail.getByRole("alert"), "There is no turn 999.");
  await sees(list, "Run 1");
  await page.goto(page.url().replace("journal-v1", "missing"));
  await sees(page.getByRole("alert"), "There is no such session.");
});
