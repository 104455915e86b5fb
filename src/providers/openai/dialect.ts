import type { JsonObject } from "../../core/json.js";
import type { Host } from "./hosts.js";
import type { Quirks } from "./quirks.js";

/** All that decides how a request is written, apart from the request. */
export interface Dialect extends Host {
  readonly model: string;
  /** The caller's choice, which no refusal overrides. */
  readonly maxTokensField: string | undefined;
  readonly providerTools: readonly JsonObject[];
  readonly quirks: Quirks;
}
