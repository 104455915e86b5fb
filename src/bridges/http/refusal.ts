import { LoopError } from "../../core/errors.js";

/** A client's mistake. Its message goes to the client, so it may quote only what the client sent. */
export class Refusal extends Error {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;

  constructor(status: number, message: string, headers: Readonly<Record<string, string>> = {}) {
    super(message);
    this.status = status;
    this.headers = headers;
  }
}

/** Runs a check of what the client sent. Only in here does `invalid_input` mean a 400, since elsewhere it may be ours. */
export function fromClient<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof LoopError && error.code === "invalid_input" ? new Refusal(400, error.message) : error;
  }
}

/** Awaits `send`, `retry` or `answer` of a host, which may turn down what the client asks for. */
export async function accepted<T>(asked: Promise<T>): Promise<T> {
  try {
    return await asked;
  } catch (error) {
    const code = error instanceof LoopError && error.code;
    if (code === "busy") throw new Refusal(429, "Too many messages are waiting. Try again in a moment.");
    if (code === "invalid_input")
      throw new Refusal(409, "The request is too large, or does not fit this conversation. Reload it.");
    throw error;
  }
}

export type OnError = (error: unknown) => unknown;

/** Never throws. Gives the text that `onError` chose for the client, if any. */
export function report(error: unknown, onError: OnError = console.error): string | undefined {
  try {
    const text = onError(error);
    if (typeof text === "string") return text;
    Promise.resolve(text).catch(console.error);
  } catch (failure) {
    console.error(failure);
  }
  return undefined;
}

/** Plain text, which chat clients show as the error. Our own error's message may quote a path or a query, so it stays here. */
export function failureResponse(error: unknown, onError: OnError | undefined): Response {
  if (error instanceof Refusal) return new Response(error.message, { status: error.status, headers: error.headers });
  const text = report(error, onError);
  return error instanceof LoopError && (error.code === "store" || error.code === "closed")
    ? new Response(text ?? "The service is unavailable. Try again in a moment.", { status: 503 })
    : new Response(text ?? "Something went wrong.", { status: 500 });
}
