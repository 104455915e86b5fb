import { Refusal } from "./refusal.js";

/** Stops reading at the limit, whatever length the request states. */
export async function readJson(request: Request, maxBytes: number): Promise<unknown> {
  // A form on another site cannot send this type.
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? ""))
    throw new Refusal(415, "The request's content-type must be application/json.");
  const text = await readText(request, maxBytes);
  try {
    return JSON.parse(text);
  } catch {
    throw new Refusal(400, "The request's body is not JSON.");
  }
}

async function readText({ body, headers }: Request, maxBytes: number): Promise<string> {
  const tooLarge = () => new Refusal(413, `The request is larger than ${maxBytes} bytes.`);
  if (Number(headers.get("content-length")) > maxBytes) throw tooLarge();
  if (!body) return "";
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let text = "";
  for (let bytes = 0; ; ) {
    const { done, value } = await reader.read().catch(() => {
      throw new Refusal(400, "The request's body was cut short.");
    });
    if (done) return text + decoder.decode();
    bytes += value.byteLength;
    // Not cancelled: some servers would close the connection before the refusal is sent.
    if (bytes > maxBytes) throw tooLarge();
    text += decoder.decode(value, { stream: true });
  }
}
