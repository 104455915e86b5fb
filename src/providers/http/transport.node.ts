import type { Agent, AgentOptions, ClientRequest, IncomingMessage } from "node:http";
import { bareHost } from "./no-proxy.node.js";
import { type ProxyServer, proxyFor } from "./proxy.node.js";
import { type HttpRequest, ProxyFailure, type Receiver, type Transport } from "./transport.js";
import { addressOf, moduleFor, type PendingTunnel, type TunnelOptions, tunnelAgent } from "./tunnel.node.js";

export { proxySecrets } from "./proxy.node.js";

/** Well under the minute after which load balancers tend to forget a connection. It never ends a busy socket. */
const IDLE_SOCKET_MS = 30_000;
/** How long a released response has to end, so that its socket can serve another request. */
const DRAIN_MS = 1_000;

const agents = new Map<string, Agent>();

type Reuse = "pooled" | "fresh";

function agentFor(secure: boolean, tunnel: ProxyServer | undefined, reuse: Reuse): Agent {
  const make = (options: AgentOptions): Agent =>
    tunnel ? tunnelAgent(tunnel, options) : new (moduleFor(secure).Agent)(options);
  // Where one idle socket was dead, the pool's others may be too.
  if (reuse === "fresh") return make({});
  const key = tunnel ? JSON.stringify(tunnel) : String(secure);
  // An agent unrefs its idle sockets, so they do not keep the process alive.
  const pool = agents.get(key) ?? make({ keepAlive: true, timeout: IDLE_SOCKET_MS });
  agents.set(key, pool);
  return pool;
}

function open(
  { url, headers, body }: HttpRequest,
  proxy: ProxyServer | undefined,
  reuse: Reuse,
  tunnel: PendingTunnel,
): ClientRequest {
  const secure = url.protocol === "https:";
  const length = body && { "content-length": body.reduce((sum, chunk) => sum + chunk.length, 0) };
  const options: TunnelOptions = {
    method: body ? "POST" : "GET",
    headers: { "user-agent": "steadyloop", ...headers, "accept-encoding": "identity", ...length },
    tunnel,
  };
  // Many proxies tunnel only to port 443, so plain HTTP is handed over whole.
  const request =
    proxy && !secure
      ? moduleFor(proxy.secure).request({
          ...options,
          ...addressOf(proxy),
          path: url.origin + url.pathname + url.search,
          headers: { host: url.host, ...proxy.headers, ...options.headers },
          agent: agentFor(proxy.secure, undefined, reuse),
        })
      : moduleFor(secure).request({
          ...options,
          host: bareHost(url),
          port: url.port,
          path: url.pathname + url.search,
          agent: agentFor(secure, proxy, reuse),
        });
  if (tunnel.opening) tunnel.request = request;
  for (const chunk of body ?? []) request.write(chunk);
  return request.end();
}

/** A server may close an idle connection just as it is reused. llama.cpp closes one, unannounced, after each stream. */
function metStaleSocket(request: ClientRequest, { code }: NodeJS.ErrnoException): boolean {
  return request.reusedSocket && (code === "ECONNRESET" || code === "EPIPE");
}

/**
 * A stream has an HTTP chunk for each event. All that one read of the socket brings is handed on as one piece.
 * Returns the way to report a fault, which must not overtake the bytes that came before it.
 */
function readBody(incoming: IncomingMessage, receiver: Receiver): Receiver["fail"] {
  let chunks: Buffer[] = [];
  const flush = (): void => {
    const all = chunks;
    chunks = [];
    if (all.length > 0) receiver.data(all.length === 1 ? (all[0] as Buffer) : Buffer.concat(all));
  };
  incoming.on("data", (chunk: Buffer) => {
    if (chunks.push(chunk) === 1) process.nextTick(flush);
  });
  incoming.on("end", () => {
    flush();
    receiver.end();
  });
  const fail = (error: unknown): void => {
    // Reading emits what Node still holds as `data`.
    while (incoming.read() !== null);
    flush();
    receiver.fail(error);
  };
  incoming.on("error", fail);
  return fail;
}

/** Node's own client. Its `fetch` would copy the body, and give up on a slow model after 300 s. */
export const transport: Transport = (outgoing, receiver) => {
  const proxy = proxyFor(outgoing.url);
  const forwarder = outgoing.url.protocol === "http:" ? proxy : undefined;
  const tunnel: PendingTunnel = {};
  let response: IncomingMessage | undefined;
  let fail = (error: unknown): void => receiver.fail(forwarder ? new ProxyFailure(forwarder, undefined, error) : error);
  // Hanging up raises ECONNRESET too, and a cancelled request must not go out again.
  let closed = false;
  let request = start("pooled");

  function start(reuse: Reuse): ClientRequest {
    const started = open(outgoing, proxy, reuse, tunnel);
    started.on("error", (error) => {
      if (started !== request) return;
      if (!closed && !response && metStaleSocket(started, error)) request = start("fresh");
      else fail(error);
    });
    return started.on("response", (incoming) => {
      response = incoming;
      if (forwarder && incoming.statusCode === 407) return receiver.fail(new ProxyFailure(forwarder, 407));
      fail = readBody(incoming, receiver);
      receiver.head({ status: incoming.statusCode ?? 0, header: (name) => incoming.headers[name]?.toString() });
    });
  }

  return {
    close() {
      closed = true;
      tunnel.opening?.abort();
      request.destroy();
    },
    release() {
      // The end of the response is usually in the packet being read. Waiting for it frees the socket for the next turn.
      if (response?.complete) return;
      setImmediate(() => {
        if (response && !response.readableEnded && !response.destroyed) {
          request.socket?.unref();
          const timer = setTimeout(() => request.destroy(), DRAIN_MS).unref();
          response.once("close", () => clearTimeout(timer));
        }
        receiver.end();
      });
    },
  };
};
