import type { RequestId } from "@modelcontextprotocol/client";
import { waitAtMost } from "../processes/waiting.js";
import type { McpHttpConfig } from "./config.js";
import type { Link } from "./link.js";
import { reasonOf, sentence } from "./reasons.js";
import type { Sdk } from "./sdk.js";

const GOODBYE_MS = 500;
const CONNECTION_CLOSED = -32_000;

export function httpLink(sdk: Sdk, { url, headers, type }: McpHttpConfig): Link {
  const transport = new sdk.StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { ...headers } } });

  // The client would wait for ever on a stream that broke. It ignores this answer if the real one came first.
  const giveUp = (id: RequestId): void => {
    const error = {
      code: CONNECTION_CLOSED,
      message: "The connection broke before the answer came, so it may have run",
    };
    transport.onmessage?.({ jsonrpc: "2.0", id, error });
  };
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!sdk.isJSONRPCRequest(message)) return send(message, options);
    return send(message, { ...options, onRequestStreamEnd: options?.onRequestStreamEnd ?? (() => giveUp(message.id)) });
  };

  return {
    transport,
    explain(error) {
      const status = error instanceof sdk.SdkHttpError ? `It answered with HTTP ${error.status}. ` : "";
      const hint = type === "sse" ? " Only Streamable HTTP is supported, not the older SSE transport." : "";
      return `${status}${sentence(reasonOf(error))}${hint}`;
    },
    async close() {
      await waitAtMost(GOODBYE_MS, transport.terminateSession());
      await transport.close();
    },
  };
}
