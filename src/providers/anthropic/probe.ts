import { isObject } from "../../core/json.js";
import type { Endpoint } from "../http/endpoint.js";
import { lookUp } from "../http/look-up.js";
import { tokenCount } from "../http/wire-json.js";
import { probeServer } from "../openai/probe.js";
import { valueAt } from "../refusals/lessons.js";
import { type Dialect, THINKING_TYPES } from "./dialect.js";

/** Resolves with the window, and writes what else the server tells of the model into the dialect. */
export async function probeModel(
  endpoint: Endpoint,
  dialect: Dialect,
  signal: AbortSignal,
): Promise<number | undefined> {
  const { model } = dialect;
  if (dialect.isClaude) {
    const path = `${endpoint.basePath}/models/${encodeURIComponent(model.toWellFormed())}`;
    const answer = await lookUp(endpoint, path, signal);
    const info = isObject(answer) ? answer : {};
    dialect.outputLimit = tokenCount(info.max_tokens) || dialect.outputLimit;
    dialect.thinkingTypes = THINKING_TYPES.filter(
      (type) => valueAt(info, `capabilities.thinking.types.${type}.supported`) ?? dialect.thinkingTypes.includes(type),
    );
    const window = tokenCount(info.max_input_tokens) || undefined;
    if (window || dialect.atAnthropic) return window;
  }
  // Servers that imitate this API describe their models in OpenAI's way.
  return (await probeServer(endpoint, model, signal)).window;
}
