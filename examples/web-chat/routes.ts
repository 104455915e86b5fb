import { BareLoop, type ModelClient, readTranscript, type SessionStore } from "steadyloop";
import { fromUIMessages, toUIMessageStreamResponse, toUIMessages } from "steadyloop/ai-sdk";
import { refund, system } from "./agent.js";

export interface Backend {
  readonly client: ModelClient;
  readonly store: SessionStore;
}

// Whoever knows a chat's id can read it and approve its refunds. A real application checks the user in both routes.

export async function postChat(request: Request, { client, store }: Backend): Promise<Response> {
  const { id = "", messages } = await request.json();
  const { input, ...answers } = fromUIMessages(messages);
  const loop = await BareLoop.open({ client, system, tools: [refund], store, sessionId: id });
  const stream = input ? loop.stream(input) : loop.resumeStream(answers);
  // A reload must not stop a refund halfway.
  return toUIMessageStreamResponse(stream, { onEnd: () => loop.close(), onDisconnect: "finish" });
}

export async function getChat(id: string, { client, store }: Backend): Promise<Response> {
  return Response.json({ model: client.model, messages: toUIMessages(await readTranscript(store, id)) });
}
