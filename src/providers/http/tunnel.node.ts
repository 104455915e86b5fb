import type { Agent, AgentOptions, ClientRequest, RequestOptions } from "node:http";
import type { Duplex } from "node:stream";
import type { ProxyServer } from "./proxy.node.js";
import { ProxyFailure } from "./transport.js";

/** Not a callback: a pooled socket keeps its first request's options, and through a closure that request's whole loop. */
export interface PendingTunnel {
  opening?: ClientRequest;
}

export interface TunnelOptions extends RequestOptions {
  /** Destroying a request does not reach a tunnel that is still being opened for it, so its owner needs a hold of that. */
  readonly tunnel?: PendingTunnel;
}

/** Node's types leave out the method that agents are documented to override. */
interface Connector {
  createConnection(
    options: TunnelOptions & { socket?: Duplex },
    done: (error: Error | null, socket?: Duplex) => void,
  ): Duplex | undefined;
}

/** An HTTPS agent whose connections run through `CONNECT` tunnels. The proxy learns the host and port, and no more. */
export function tunnelAgent(proxy: ProxyServer, options: AgentOptions): Agent {
  const agent = new (process.getBuiltinModule("node:https").Agent)(options);
  const connector = agent as unknown as Connector;
  const startTls = connector.createConnection.bind(agent);
  connector.createConnection = (target, done) => {
    const authority = `${target.host?.includes(":") ? `[${target.host}]` : target.host}:${target.port}`;
    const opening = moduleFor(proxy.secure).request({
      ...addressOf(proxy),
      method: "CONNECT",
      path: authority,
      headers: { host: authority, connection: "keep-alive", ...proxy.headers },
      agent: false,
    });
    const { tunnel = {} } = target;
    tunnel.opening = opening;
    opening.on("error", (cause) => done(new ProxyFailure(proxy, undefined, cause)));
    opening.on("connect", ({ statusCode = 0 }, socket) => {
      tunnel.opening = undefined;
      if (statusCode >= 200 && statusCode < 300)
        return done(
          null,
          startTls({ ...target, socket }, () => {}),
        );
      // The body is the proxy's own. It must not pass for the server's answer, and it may quote the password.
      socket.destroy();
      done(new ProxyFailure(proxy, statusCode));
    });
    opening.end();
    return undefined;
  };
  return agent;
}

/** Left to itself, Node would check the proxy's certificate against the `host` header, which names the server. */
export function addressOf({ host, port }: ProxyServer): RequestOptions & { servername: string } {
  return { host, port, servername: process.getBuiltinModule("node:net").isIP(host) ? "" : host };
}

/** Loaded on first use: a program that talks to a local server never pays for TLS. */
export function moduleFor(secure: boolean): Pick<typeof import("node:http"), "request" | "Agent"> {
  return secure ? process.getBuiltinModule("node:https") : process.getBuiltinModule("node:http");
}
