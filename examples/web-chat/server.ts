import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import type { ModelClient, SessionStore } from "steadyloop";
import { anthropic } from "steadyloop/anthropic";
import { fileStore } from "steadyloop/node";
import { ollama } from "steadyloop/ollama";
import { openai } from "steadyloop/openai";
import { postgresStore } from "steadyloop/postgres";
import { scriptedModel } from "./agent.js";
import { serve } from "./http.js";
import { createRoutes } from "./routes.js";

// This file runs from .build/.
const folder = new URL("..", import.meta.url);

const { values: flags } = parseArgs({
  options: {
    port: { type: "string", default: "3000" },
    sessions: { type: "string", default: fileURLToPath(new URL(".sessions", folder)) },
    provider: { type: "string", default: "openai" },
    model: { type: "string" },
    "base-url": { type: "string" },
  },
});

function chooseModel(): ModelClient {
  if (!flags.model) return scriptedModel();
  const provider = new Map(Object.entries({ openai, anthropic, ollama })).get(flags.provider);
  if (!provider) throw new Error(`There is no provider "${flags.provider}". Name openai, anthropic or ollama.`);
  return provider({ model: flags.model, baseURL: flags["base-url"] });
}

async function chooseStore(): Promise<SessionStore> {
  if (!process.env.DATABASE_URL) return fileStore(flags.sessions);
  const { Pool } = await import("pg");
  const pool = new Pool({ connectionString: process.env.DATABASE_URL });
  // Without a listener, an idle connection that breaks would end the process.
  pool.on("error", console.error);
  return postgresStore(pool);
}

async function file(path: string, type: string): Promise<Response> {
  return new Response(await readFile(new URL(path, folder), "utf8"), { headers: { "content-type": type } });
}

const { chat, list } = createRoutes(chooseModel(), await chooseStore());

async function route(request: Request): Promise<Response> {
  const { pathname } = new URL(request.url);
  if (pathname === "/api/chat" || pathname.startsWith("/api/chat/")) return chat(request);
  if (pathname === "/api/chats") return list();
  if (pathname === "/") return file("index.html", "text/html");
  if (pathname === "/page.js") return file(".build/page.js", "text/javascript");
  return new Response("Not found.", { status: 404 });
}

const address = await serve(Number(flags.port), route);
console.log(flags.model ? `Model: ${flags.model}` : "The replies are scripted. For a real model, pass --model.");
console.log(`Sessions: ${process.env.DATABASE_URL ? "Postgres" : flags.sessions}`);
console.log(`Open ${address}`);
