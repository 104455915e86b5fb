// A server written against the wire format, so that it can break rules that an SDK would keep.
const named = (name) => ({ name, inputSchema: { type: "object" } });
const said = (text) => ({ content: [{ type: "text", text }] });

/** Returns a function that handles one message. `send` answers it, and a tool's name says what the tool does. */
export function makeServer({ tools = ["echo"], pageSize = 100, endless, label = "", modern, instructions }) {
  let current = tools;
  let clientInfo;
  const cancelled = [];
  const behaviours = {
    echo: (input) => said(label + JSON.stringify(input)),
    give: (input) => input,
    env: () => said(JSON.stringify(process.env)),
    client: () => said(JSON.stringify(clientInfo)),
    cancelled: () => said(String(cancelled.length)),
    hang(_input, notify, progressToken) {
      notify("notifications/progress", { progressToken, progress: 1, total: 2, message: "half" });
    },
    change(input, notify) {
      current = input.tools;
      notify("notifications/tools/list_changed", {});
      return said("changed");
    },
    die() {
      process.stderr.write("\x1b[31mout of luck\x1b[0m\n", () => process.exit(7));
    },
  };
  const page = (from) => ({
    tools: current?.slice(from, from + pageSize).map((tool) => (typeof tool === "string" ? named(tool) : tool)),
    nextCursor: endless ? "0" : from + pageSize < current?.length ? String(from + pageSize) : undefined,
  });

  return ({ id, method, params = {} }, send) => {
    const envelope = modern ? { resultType: "complete", ttlMs: 0, cacheScope: "private" } : {};
    const reply = (result) => result && send({ jsonrpc: "2.0", id, result: { ...envelope, ...result } });
    const refuse = (code, message) => send({ jsonrpc: "2.0", id, error: { code, message } });
    const notify = (method, params) => send({ jsonrpc: "2.0", method, params });
    const about = { capabilities: { tools: {} }, serverInfo: { name: "test", version: "1" }, instructions };
    if (method === "notifications/cancelled") return cancelled.push(params.requestId);
    if (id === undefined) return;
    clientInfo ??= params.clientInfo;
    if (method === "initialize" && !modern) return reply({ ...about, protocolVersion: params.protocolVersion });
    if (method === "server/discover" && modern) return reply({ ...about, supportedVersions: ["2026-07-28"] });
    if (method === "tools/list") return reply(page(Number(params.cursor ?? 0)));
    if (method !== "tools/call") return refuse(-32601, "Method not found");
    if (params.name === "refuse") return refuse(-32602, "Not today");
    return reply((behaviours[params.name] ?? behaviours.echo)(params.arguments, notify, params._meta?.progressToken));
  };
}
