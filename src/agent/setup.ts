import type { Schema } from "../core/schema.js";
import * as s from "../core/shape.js";
import type { LoopOptions, RunConfig } from "./options.js";

type SliceConfig<Context, Tools> = Omit<RunConfig<Context, Schema | undefined, Tools>, "signal" | "pauseWhen">;

/** The options of a loop, and in `config` those of its run. `config.context` is required if the tools have a context type. */
export type AgentSetup<Context = unknown, Tools = unknown> = LoopOptions<Context, Tools> &
  (undefined extends Context
    ? { readonly config?: SliceConfig<Context, Tools> }
    : { readonly config: SliceConfig<Context, Tools> & { readonly context: Context } });

const notForSetup: s.Shape = () => " is set by whoever runs the session, and cannot be given";
export const setupShape = s.object({}, { config: s.object({}, { signal: notForSetup, pauseWhen: notForSetup }) });
