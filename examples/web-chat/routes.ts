import { listSessions, type ModelClient, type SessionStore } from "steadyloop";
import { chatHandler } from "steadyloop/ai-sdk";
import { createHost } from "steadyloop/host";
import { refund, system } from "./agent.js";

export function createRoutes(client: ModelClient, store: SessionStore) {
  const host = createHost({
    store,
    // Metadata counts only the first time, so a chat keeps the title that its first message gave it.
    setup: ({ data }) => ({ client, system, tools: [refund], metadata: { title: String(data ?? "Chat") } }),
  });
  const chat = chatHandler(host, {
    // This lets anybody read any chat and approve its refunds. A real application checks the user here, and in `list`.
    authorize: ({ request }) => ({ data: new URL(request.url).searchParams.get("title")?.slice(0, 80) }),
  });
  async function list(): Promise<Response> {
    const chats = (await listSessions(store)).sessions.map(({ id, metadata }) => ({ id, title: metadata.title ?? id }));
    return Response.json({ model: client.model, chats }, { headers: { "cache-control": "no-store" } });
  }
  return { chat, list };
}
