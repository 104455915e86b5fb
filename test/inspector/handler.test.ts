import { memoryStore, type SessionStore } from "steadyloop";
import { type InspectorOptions, inspector } from "steadyloop/inspector";
import { describe, expect, it, vi } from "vitest";
import { openLoop } from "../durability/stored.js";
import { inspect } from "./site.js";

const ROUTES = ["timeline", "turn&turn=1", "entry&index=0", "window", "effects", "tally"].map(
  (api) => `session=s&api=${api}`,
);

async function storeOf(...ids: string[]): Promise<SessionStore> {
  const store = memoryStore();
  for (const sessionId of ids) await (await openLoop(store, ["Hello."], { sessionId })).loop.run("<script>hi</script>");
  return store;
}

describe("the page", () => {
  it("names its files by queries on its own address, and may load nothing from elsewhere", async () => {
    const { fetch } = inspect(memoryStore());
    const page = await fetch("");
    expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(page.headers.get("content-security-policy")).not.toMatch(/unsafe|http|\*/);
    const files = Array.from((await page.text()).matchAll(/(?:src|href)="\?(.*?)"/g), ([, query]) =>
      fetch(query ?? ""),
    );
    const types = (await Promise.all(files)).map(({ headers }) => headers.get("content-type"));
    expect(types).toEqual(["text/css; charset=utf-8", "text/javascript; charset=utf-8"]);
  });

  it("gets what a session holds only as JSON, which no browser sniffs or keeps", async () => {
    const { fetch } = inspect(await storeOf("s"));
    for (const query of [...ROUTES, "api=sessions"]) {
      expect(Object.fromEntries((await fetch(query)).headers)).toMatchObject({
        "content-type": "application/json",
        "x-content-type-options": "nosniff",
        "cache-control": "no-store, no-transform",
      });
    }
  });
});

describe("authorize", () => {
  it("is asked on every route, before the store is touched", async () => {
    const store = { ...memoryStore(), read: vi.fn(), list: vi.fn() };
    const asked: unknown[] = [];
    const { fetch } = inspect(store, { authorize: ({ sessionId }) => void asked.push(sessionId) });
    const others = ["", "asset=script", "api=sessions", "api=timeline&session=sample&sample=1"];
    for (const query of [...ROUTES, ...others]) expect((await fetch(query)).status).toBe(403);
    expect(asked).toEqual([...ROUTES.map(() => "s"), ...others.map(() => undefined)]);
    expect([store.read.mock.calls, store.list.mock.calls]).toEqual([[], []]);
  });

  it("keeps the sessions that it refuses out of the list, and the sample is no way to them", async () => {
    const authorize: InspectorOptions["authorize"] = ({ sessionId }) => sessionId?.startsWith("ada/") ?? true;
    const { get } = inspect(await storeOf("ada/1", "bob/1"), { authorize });
    expect((await get("sessions", {})).sessions.map(({ id }) => id)).toEqual(["ada/1"]);
    await expect(get("timeline", { session: "bob/1" })).rejects.toThrow("403");
    await expect(get("timeline", { session: "bob/1", sample: 1 })).rejects.toThrow("404");
  });

  it.each([
    [{ data: { userId: 7 } }, 200],
    [false, 403],
    [Response.redirect("https://app.test/login"), 302],
    [{ allowed: false }, 500],
    ["yes", 500],
  ])("answers %j with %i", async (verdict, status) => {
    const { fetch } = inspect(memoryStore(), { authorize: async () => verdict as never, onError: () => {} });
    expect((await fetch("api=sessions")).status).toBe(status);
  });
});

describe("a mistake", () => {
  it.each([
    ["api=timeline", 400, 'The query needs "session".'],
    ["api=timeline&session=%00", 400, "control characters"],
    ["api=timeline&session=other", 404, "no such session"],
    ["api=timeline&session=s&agent=x", 404, "no such sub-agent"],
    ["api=timeline&session=s&limit=0", 400, '"limit" must be a whole number, 1 or more.'],
    ["api=turn&session=s&turn=1.5", 400, '"turn" must be'],
    ["api=turn&session=s&turn=2", 404, "There is no turn 2. The last is 1."],
    ["api=entry&session=s&index=9", 404, "no entry 9"],
    ["api=constructor&session=s", 404, "no such route"],
    ["api=sessions&after=x", 400, '"after" is not from'],
    ["asset=../package.json", 404, "no such file"],
  ])("in %s is a %i that says what is wrong", async (query, status, words) => {
    const response = await inspect(await storeOf("s")).fetch(query);
    expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(words)]);
  });

  it("of method is a 405", async () => {
    expect((await inspect(memoryStore()).fetch("api=sessions", { method: "POST" })).status).toBe(405);
  });

  it.each([
    [{ store: memoryStore() }, ".authorize must be a function"],
    [{ store: "sessions", authorize: () => true }, ".store must be"],
    [{ store: memoryStore(), authorize: () => true, port: 80 }, 'no "port"'],
    [undefined, ".store must be"],
  ])("in the options throws at once", (options, words) => {
    const error = { code: "invalid_input", message: expect.stringContaining(words) };
    expect(() => inspector(options as never)).toThrow(expect.objectContaining(error));
  });
});

it("tells a store's fault to onError and not to the page, and reads on once it has passed", async () => {
  const store = await storeOf("s");
  const read = vi.fn(store.read).mockRejectedValueOnce(new Error("no route to db.internal"));
  const onError = vi.fn();
  const { get } = inspect({ ...store, read }, { onError });
  await expect(get("timeline", { session: "s" })).rejects.toThrow(/^503 The store cannot be read/);
  expect(onError.mock.calls[0]?.[0].message).toContain("db.internal");
  expect((await get("timeline", { session: "s" })).session.turns).toBe(1);
});
