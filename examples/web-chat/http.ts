// Serves a function from Request to Response with Node's own server. Next.js, Hono and the like do this for you.

import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";

type Handler = (request: Request) => Promise<Response>;

/** Listens on loopback, and returns the address. */
export async function serve(port: number, handle: Handler): Promise<string> {
  const server = createServer(async (incoming, outgoing) => {
    const left = new AbortController();
    outgoing.on("close", () => left.abort());
    try {
      const response = await answer(incoming, left.signal, handle);
      outgoing.writeHead(response.status, Object.fromEntries(response.headers));
      await pipeline(response.body ?? [], outgoing);
    } catch (error) {
      if (!left.signal.aborted) console.error(error);
      outgoing.destroy();
    }
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function answer(incoming: IncomingMessage, signal: AbortSignal, handle: Handler): Promise<Response> {
  const { method, url, headers } = incoming;
  // Any site can point its own name at loopback, and would then count as this server's page.
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(headers.host ?? ""))
    return new Response("Only this server's own page may call it.", { status: 403 });
  const body = method === "POST" ? Readable.toWeb(incoming) : undefined;
  const init = { method, headers, body, signal, duplex: "half" } as RequestInit;
  return handle(new Request(`http://${headers.host}${url}`, init));
}
