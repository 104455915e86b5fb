import { EventEmitter, once } from "node:events";
import { PassThrough, Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import * as acp from "@agentclientprotocol/sdk";
import type { workspace } from "../../cli/workspace.js";

export const COMMAND = [process.execPath, fileURLToPath(new URL("../../../dist/cli/main.js", import.meta.url))];

type Update<Type> = Extract<acp.SessionUpdate, { sessionUpdate: Type }>;
type Answer = (request: acp.RequestPermissionRequest) => string | Promise<acp.RequestPermissionOutcome>;

/** Starts `steadyloop acp`, outside the project, and talks to it with the SDK's own client. */
export async function openEditor(
  place: ReturnType<typeof workspace>,
  flags: readonly string[],
  clientCapabilities: acp.ClientCapabilities = { session: { notices: {} } },
) {
  const { child, done } = place.start(["acp", ...flags], { cwd: place.home });
  const news = new EventEmitter();
  const received: acp.SessionNotification[] = [];
  const questions: acp.RequestPermissionRequest[] = [];
  const input = Readable.toWeb(child.stdout.pipe(new PassThrough())) as ReadableStream<Uint8Array>;
  const { agent } = acp
    .client()
    .onNotification("session/update", ({ params }) => void news.emit("news", received.push(params)))
    .onRequest("session/request_permission", async ({ params }) => {
      news.emit("news", questions.push(params));
      const answer = await editor.answer(params);
      return { outcome: typeof answer === "string" ? { outcome: "selected", optionId: answer } : answer };
    })
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), input));

  const updates = <Type extends acp.SessionUpdate["sessionUpdate"]>(type: Type, sessionId?: string) =>
    received
      .filter((sent) => sent.update.sessionUpdate === type && sent.sessionId === (sessionId ?? sent.sessionId))
      .map(({ update }) => update as Update<Type>);
  const editor = {
    agent,
    child,
    done,
    received,
    questions,
    updates,
    /** By default a question is never answered. */
    answer: (() => new Promise(() => {})) as Answer,
    hello: await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities }),
    open: async (cwd = place.project, mcpServers: acp.McpServer[] = []) =>
      (await agent.request("session/new", { cwd, mcpServers })).sessionId,
    load: (sessionId: string, cwd = place.project) => agent.request("session/load", { sessionId, cwd, mcpServers: [] }),
    async say(sessionId: string, said: string | acp.ContentBlock[]) {
      const prompt = typeof said === "string" ? [{ type: "text" as const, text: said }] : said;
      return (await agent.request("session/prompt", { sessionId, prompt })).stopReason;
    },
    chunks: (type: `${"agent_message" | "agent_thought" | "user_message"}_chunk`, sessionId?: string) =>
      updates(type, sessionId).map(({ content }) => (content.type === "text" ? content.text : content.type)),
    notices: () => updates("notice").map(({ title }) => title),
    /** Each call as the editor now shows it. */
    calls: (sessionId?: string): acp.ToolCall[] =>
      updates("tool_call", sessionId).map((call) =>
        Object.assign(
          {},
          call,
          ...updates("tool_call_update", sessionId).filter((u) => u.toolCallId === call.toolCallId),
        ),
      ),
    async until(isSo: () => unknown) {
      while (!isSo()) await once(news, "news");
    },
    leave() {
      child.stdin.end();
      return done;
    },
  };
  return editor;
}

export function shown(text: string): acp.ToolCallContent {
  return { type: "content", content: { type: "text", text: `\`\`\`\n${text}\n\`\`\`` } };
}
