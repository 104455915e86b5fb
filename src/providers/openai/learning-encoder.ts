import type { ModelRequest } from "../../core/model.js";
import type { Dialect } from "./dialect.js";
import { type Quirk, quirksBehind } from "./quirks.js";
import { BodyEncoder } from "./request-body.js";

interface Encoded {
  readonly request: ModelRequest;
  readonly stream: boolean;
  readonly dialect: Dialect;
  readonly body: readonly Uint8Array[];
}

/**
 * Writes requests in the dialect that the server's refusals have taught so far. A quirk is learnt once and never
 * forgotten, so resends do not multiply with the loop's retries, and the prefix changes once for each.
 */
export class LearningEncoder {
  #dialect: Dialect;
  #encoder: BodyEncoder;

  constructor(dialect: Dialect) {
    this.#dialect = dialect;
    this.#encoder = new BodyEncoder(dialect);
  }

  encode(request: ModelRequest, stream: boolean): Encoded {
    return { request, stream, dialect: this.#dialect, body: this.#encoder.encode(request, stream) };
  }

  /** The request to send instead of a refused one. Nothing, if no mend would change it. */
  mend({ request, stream, dialect, body }: Encoded, error: unknown): Encoded | undefined {
    const suspects = quirksBehind(error).filter((quirk) => !dialect.quirks.has(quirk));
    const helps = (quirk: Quirk): boolean =>
      !sameBytes(body, new BodyEncoder(withQuirk(dialect, quirk)).encode(request, stream));
    const quirk = suspects.find(helps);
    if (!quirk) return undefined;
    // A request that was in flight beside this one may have learnt it already.
    if (!this.#dialect.quirks.has(quirk)) {
      this.#dialect = withQuirk(this.#dialect, quirk);
      this.#encoder = new BodyEncoder(this.#dialect);
    }
    return this.encode(request, stream);
  }
}

function withQuirk(dialect: Dialect, quirk: Quirk): Dialect {
  return { ...dialect, quirks: new Set([...dialect.quirks, quirk]) };
}

function sameBytes(left: readonly Uint8Array[], right: readonly Uint8Array[]): boolean {
  const same = (a: Uint8Array, b: Uint8Array | undefined): boolean =>
    a.length === b?.length && a.every((byte, index) => byte === b[index]);
  return left.length === right.length && left.every((chunk, index) => same(chunk, right[index]));
}
