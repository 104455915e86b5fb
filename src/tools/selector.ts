import type { Message, ToolCallPart } from "../core/messages.js";
import type { AnyTool } from "./tool.js";

/** What a `ToolSelector` chooses by. */
export interface SelectionInfo<Context = unknown> {
  /** The registry's tools. It is the same array until they change. */
  readonly tools: readonly AnyTool[];
  /** The names in the session's last request, also after a restart. */
  readonly offered: readonly string[];
  /** The run's input, and any steering since. */
  readonly task: readonly Message[];
  /** The turn to come, from 1 within the run. */
  readonly turn: number;
  /** The calls of the run's last turn. */
  readonly calls: readonly ToolCallPart[];
  readonly context: Context;
  readonly signal: AbortSignal;
}

/** Picks the tools of each request, and may add its own. Each change breaks the prompt cache. If it throws, the run fails. */
export type ToolSelector<Context = unknown> = (
  info: SelectionInfo<Context>,
) => readonly AnyTool<Context>[] | PromiseLike<readonly AnyTool<Context>[]>;
