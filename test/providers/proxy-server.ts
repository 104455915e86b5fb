import { execFileSync } from "node:child_process";
import dns from "node:dns";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import http, { type IncomingMessage, type RequestListener } from "node:http";
import https from "node:https";
import { type AddressInfo, connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import tls from "node:tls";
import { onTestFinished, vi } from "vitest";

const LOOPBACK = "127.0.0.1";

export interface Identity {
  readonly key: string;
  readonly cert: string;
}

/** A self-signed certificate for one name, such as `DNS:model.test`. */
export function makeIdentity(name: string): Identity {
  const directory = mkdtempSync(join(tmpdir(), "steadyloop-tls-"));
  const [key, cert] = [join(directory, "key.pem"), join(directory, "cert.pem")];
  try {
    const args = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /O=${name}`;
    execFileSync("openssl", [...args.split(" "), "-addext", `subjectAltName=${name}`, "-keyout", key, "-out", cert], {
      stdio: "pipe",
    });
    return { key: readFileSync(key, "utf8"), cert: readFileSync(cert, "utf8") };
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** Stands in for `NODE_EXTRA_CA_CERTS`, which Node reads only at its start. Certificates are still checked. */
export function trust(...identities: Identity[]): void {
  const create = tls.createSecureContext;
  const ca = identities.map(({ cert }) => cert);
  const spy = vi.spyOn(tls, "createSecureContext").mockImplementation((options) => create({ ...options, ca }));
  onTestFinished(() => spy.mockRestore());
}

/** Answers every look-up with loopback, so that not even a faulty client asks a resolver. Returns the names asked for. */
export function keepOnLoopback(): string[] {
  const names: string[] = [];
  const lookup = (name: string, ...rest: unknown[]) => {
    const { all } = rest[0] as dns.LookupOptions;
    if (name !== LOOPBACK) names.push(name);
    process.nextTick(rest.at(-1) as () => void, null, all ? [{ address: LOOPBACK, family: 4 }] : LOOPBACK, 4);
  };
  const spy = vi.spyOn(dns, "lookup").mockImplementation(lookup as never);
  onTestFinished(() => spy.mockRestore());
  return names;
}

/** A loopback server that lives as long as the test. With an identity it speaks HTTPS. */
export async function listen(listener: RequestListener, identity?: Identity) {
  const server = identity ? https.createServer(identity, listener) : http.createServer(listener);
  const sockets: Socket[] = [];
  server.on("connection", (socket: Socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, LOOPBACK), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { server, sockets, port: (server.address() as AddressInfo).port };
}

export interface ProxyOptions {
  readonly identity?: Identity;
  /** Takes each request in place of the server. */
  readonly intercept?: (socket: Duplex, request: IncomingMessage) => void;
}

/** A proxy that leads to one loopback port, whatever name it is asked for. */
export async function startProxy(port: number, { identity, intercept }: ProxyOptions = {}) {
  const requests: IncomingMessage[] = [];
  const proxy = await listen((request, response) => {
    requests.push(request);
    if (intercept) return intercept(request.socket, request);
    const { method, headers } = request;
    const path = new URL(request.url ?? "").pathname;
    const onward = http.request({ host: LOOPBACK, port, method, path, headers }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    request.pipe(onward.on("error", () => response.destroy()));
  }, identity);
  proxy.server.on("connect", (request: IncomingMessage, socket: Duplex) => {
    requests.push(request);
    if (intercept) return intercept(socket, request);
    const onward = connect(port, LOOPBACK, () => {
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(onward).pipe(socket);
    });
    onward.on("error", () => socket.destroy());
    socket.on("error", () => {}).on("close", () => onward.destroy());
  });
  return { requests, server: proxy.server, sockets: proxy.sockets, address: `${LOOPBACK}:${proxy.port}` };
}
