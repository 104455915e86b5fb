// The Agent Client Protocol on standard input and output.
import { readFile } from "node:fs/promises";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { LoopError } from "../../index.js";
import type { Arguments } from "../arguments.js";
import { onStopRequest } from "../drive/stop-requests.js";
import { UsageError } from "../exit.js";
import { errorText } from "../view/error-text.js";
import { Editor } from "./editor.js";
import { listStored, Sessions } from "./sessions.js";

const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;

const CAPABILITIES: acp.AgentCapabilities = {
  loadSession: true,
  promptCapabilities: { image: true, embeddedContext: true },
  mcpCapabilities: { http: true },
  sessionCapabilities: { list: {}, resume: {}, close: {} },
};

/** Resolves once the editor has gone, or a signal has come, and every session is closed. */
export async function serve(args: Arguments): Promise<void> {
  const { version } = JSON.parse(await readFile(new URL("../../../package.json", import.meta.url), "utf8"));
  const stream = acp.ndJsonStream(
    Writable.toWeb(process.stdout),
    Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>,
  );
  const connection: acp.AgentConnection = acp
    .agent({ name: "steadyloop" })
    .onRequest("initialize", ({ params }) => {
      editor.showsNotices = Boolean(params.clientCapabilities?.session?.notices);
      const agentInfo = { name: "steadyloop", version };
      return { protocolVersion: acp.PROTOCOL_VERSION, agentCapabilities: CAPABILITIES, agentInfo, authMethods: [] };
    })
    .onRequest("session/new", ({ params }) => answer(async () => ({ sessionId: (await sessions.create(params)).id })))
    .onRequest("session/load", ({ params }) => answer(async () => (await sessions.reopen(params)).replay()))
    .onRequest("session/resume", ({ params }) => answer(() => sessions.reopen(params).then(() => ({}))))
    .onRequest("session/list", ({ params }) => answer(async () => ({ sessions: await listStored(params.cwd) })))
    .onRequest("session/close", ({ params }) => answer(() => sessions.close(params.sessionId)))
    .onRequest("session/prompt", ({ params, signal }) =>
      answer(async () => ({ stopReason: await sessions.get(params.sessionId).prompt(params.prompt, signal) })),
    )
    .onNotification("session/cancel", ({ params }) => sessions.cancel(params.sessionId))
    .connect(stream);
  const editor = new Editor(connection);
  const sessions = new Sessions(args, editor);

  const release = onStopRequest(() => connection.close());
  await connection.closed;
  await sessions.closeAll().finally(release);
  if (connection.signal.reason instanceof acp.MessageTooLargeError) throw connection.signal.reason;
}

/** Editors show an error's message, and the SDK would make that "Internal error". */
async function answer<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof acp.RequestError) throw error;
    const isMistake = error instanceof UsageError || (error instanceof LoopError && error.code === "invalid_input");
    throw new acp.RequestError(isMistake ? INVALID_PARAMS : INTERNAL_ERROR, errorText(error));
  }
}
