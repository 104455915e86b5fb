// What release 0.1.0 left in Postgres and in Temporal must go on under today's code.
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { bundleWorkflowCode, DefaultLogger, Runtime, Worker, type WorkflowBundle } from "@temporalio/worker";
import pg from "pg";
import type { SessionStore } from "steadyloop";
import { postgresStore } from "steadyloop/postgres";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { openLoop } from "../durability/stored.js";
import { call, longText, toolsWith } from "../fixtures/release/agent.mjs";
import { outline } from "../support/harness.js";
import { type Postgres, startPostgres } from "./servers/postgres.js";

const SAMPLES = new URL("../fixtures/release/", import.meta.url);
const sample = (path: string) => readFileSync(new URL(path, SAMPLES), "utf8");

describe("the release's Postgres tables", () => {
  let server: Postgres;
  let pool: pg.Pool;
  beforeAll(async () => {
    server = await startPostgres();
    pool = new pg.Pool({ connectionString: server.url }).on("error", () => {});
    await pool.query(sample("postgres-v1.sql"));
  });
  afterAll(async () => {
    await pool?.end();
    await server?.stop();
  });

  /** Opens a new session in pages, and says whether it could have had a checkpoint. */
  async function keepsCheckpoints(store: SessionStore, id: string): Promise<boolean> {
    const writer = await store.open(id, { paged: true });
    await writer.append(0, ["{}"]);
    await writer.pages?.saveCheckpoint?.({ position: 1, text: "text" });
    await writer.close();
    const { pages } = (await store.read(id, { paged: true })) ?? {};
    expect([await pages?.read(0, 1), await store.delete(id)]).toEqual([["{}"], true]);
    return pages?.checkpoint?.text === "text";
  }

  it("gain checkpoints from stores that start at once, and serve a role without the right all along", async () => {
    const grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA steadyloop TO app";
    await pool.query(`CREATE ROLE app; GRANT USAGE ON SCHEMA steadyloop TO app; ${grant}`);
    const limited = new pg.Pool({ connectionString: server.url, options: "-c role=app" });
    onTestFinished(() => limited.end());
    expect(await keepsCheckpoints(postgresStore(limited), "before")).toBe(false);

    const starters = Array.from({ length: 10 }, (_, index) => keepsCheckpoints(postgresStore(pool), `new-${index}`));
    expect(await Promise.all(starters)).toEqual(Array(10).fill(true));
    expect((await pool.query("SELECT version FROM steadyloop.steadyloop_version")).rows).toEqual([{ version: 1 }]);
    expect(await postgresStore(pool).list()).toMatchObject([{ id: "paused" }, { id: "finished" }]);

    expect(await keepsCheckpoints(postgresStore(limited), "after")).toBe(false);
    await pool.query(grant);
    expect(await keepsCheckpoints(postgresStore(limited), "granted")).toBe(true);
  });

  it("take another run in a finished session", async () => {
    const { loop } = await openLoop(postgresStore(pool), ["Again."], { sessionId: "finished" });
    await loop.run("More.");
    expect(outline(loop.conversation)).toEqual([
      "user: Go.",
      "assistant: Hello from Tromsø 🙂",
      "user: More.",
      "assistant: Again.",
    ]);
  });

  it("carry a paused sub-agent to its end, and still have the cut output", async () => {
    const effects: string[] = [];
    const tools = toolsWith((name: string) => effects.push(name));
    const script = [{ calls: [call("read_cut_output", "rest", { cut: "read_map", offset: 15_000 })] }, "Done."];
    const { loop } = await openLoop(postgresStore(pool), script, { tools, sessionId: "paused" });
    const { messages } = await loop.resume({ approvals: { "first/pay_ann": true } });
    expect(outline(messages).slice(-4)).toEqual([
      "tool: booked ann, paid ann",
      "assistant: read_cut_output()",
      `tool: ${longText("map").slice(15_000)}`,
      "assistant: Done.",
    ]);
    expect(effects).toEqual(["pay"]);
  });
});

describe("the release's Temporal histories", () => {
  let workflowBundle: WorkflowBundle;
  beforeAll(async () => {
    const logger = new DefaultLogger("ERROR");
    Runtime.install({ logger, telemetryOptions: { logging: { filter: "ERROR" } } });
    const workflowsPath = createRequire(import.meta.url).resolve("steadyloop/temporal/workflows");
    workflowBundle = await bundleWorkflowCode({ workflowsPath, logger });
  });
  const replay = (text: string) => Worker.runReplayHistory({ workflowBundle }, JSON.parse(text));

  it.each(readdirSync(new URL("temporal", SAMPLES)))("%s replays against today's workflow", async (name) => {
    await expect(replay(sample(`temporal/${name}`))).resolves.toBeUndefined();
  });

  it("would not replay if the workflow called another activity", async () => {
    const other = sample("temporal/approval-1-v1.json").replaceAll("advanceAgentRun", "advanceRun");
    await expect(replay(other)).rejects.toThrow(/nondeterminism/i);
  });
});
