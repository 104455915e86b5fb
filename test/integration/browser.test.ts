import type { Browser } from "playwright-core";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { eventsOf, text, toolUse } from "../providers/anthropic-server.js";
import { callLine, last, mockOllama, ndjson } from "../providers/ollama-server.js";
import { mockServer, sse } from "../support/mock-server.js";
import { bundle } from "./bundle.js";
import { launchChromium } from "./servers/chromium.js";

it.each(["steadyloop", "steadyloop/openai", "steadyloop/anthropic", "steadyloop/ollama"])(
  "bundles all of %s for a browser with no Node module",
  async (name) => {
    const { code, exports, imports, warnings } = await bundle(`export * from "${name}";`);
    expect([...exports].sort()).toEqual(Object.keys(await import(name)).sort());
    expect({ warnings, imports }).toEqual({ warnings: [], imports: [] });
    expect(code.match(/["'`]node:[\w/]+|getBuiltinModule/g)).toBeNull();
  },
);

// web-chat.test.ts does the same with openai().
describe("a tool turn in Chromium", () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());

  async function answerInBrowser(provider: string, baseURL: string): Promise<string> {
    const { code } = await bundle(`
      import { BareLoop, tool } from "steadyloop";
      import { ${provider} } from "steadyloop/${provider}";

      document.title = "Inside Chromium";
      const title = tool({ name: "title", input: { type: "object" }, execute: () => document.title });
      const loop = new BareLoop({ client: ${provider}({ model: "mock", baseURL: "${baseURL}" }), tools: [title] });
      export const { text } = await loop.run("Where are you?");
    `);
    const page = await browser.newPage();
    onTestFinished(() => page.close());
    // The page shares the mock's origin, so that the mock needs no CORS.
    await page.route("**/page", (route) => route.fulfill({ contentType: "text/html", body: "<body></body>" }));
    await page.route("**/agent.js", (route) => route.fulfill({ contentType: "text/javascript", body: code }));
    await page.goto(new URL("/page", baseURL).href);
    return page.evaluate('import("/agent.js").then(({ text }) => text)');
  }

  it("runs with anthropic()", async () => {
    const model = await mockServer(
      sse(eventsOf([toolUse("c1", "title")], "tool_use")),
      sse(eventsOf([text("In a browser.")])),
    );
    expect(await answerInBrowser("anthropic", model.baseURL)).toBe("In a browser.");
    expect(model.requests[1]?.text).toMatch(/"tool_result".*Inside Chromium/);
  });

  it("runs with ollama()", async () => {
    const model = await mockOllama(
      ndjson(callLine("title", {}, "c1"), last()),
      ndjson(last("stop", { content: "In a browser." })),
    );
    expect(await answerInBrowser("ollama", model.baseURL)).toBe("In a browser.");
    expect(model.chats[1]?.messages.at(-1)).toMatchObject({ role: "tool", content: "Inside Chromium" });
  });
});
