import type { Output } from "../terminal/output.js";

/** Where a run is shown. All text that it is given is safe to print. */
export interface Display {
  readonly output: Output;
  readonly columns: number;
  print(text: string): void;
  /** A piece of a reply that may yet be taken back. */
  stream(text: string): void;
  /** A piece of the model's reasoning. */
  think?(text: string): void;
  /** A piece of a running command's output, or nothing once it has ended. */
  showOutput?(text: string | undefined): void;
  /** The reply stands. `isLast` if it calls no tool. */
  endReply(text: string, isLast: boolean): void;
  dropReply(): void;
  /** What is going on just now, or nothing between runs. */
  setActivity(text: string | undefined, isCall?: boolean): void;
}

const LOG_COLUMNS = 200;
const SLOW_CALL_MS = 1_000;

/** For a pipe or a file. Nothing can be taken back there, so a reply is written once it is whole. */
export function plainDisplay(output: Output, { withAnswer }: { readonly withAnswer: boolean }): Display {
  let slowCall: NodeJS.Timeout | undefined;
  return {
    output,
    columns: LOG_COLUMNS,
    print: (text) => output.line(text),
    stream: () => undefined,
    endReply(text, isLast) {
      if (text && (withAnswer || !isLast)) output.line(text);
    },
    dropReply: () => undefined,
    setActivity(text, isCall) {
      clearTimeout(slowCall);
      if (isCall) slowCall = setTimeout(() => output.line(`… ${text}`), SLOW_CALL_MS).unref();
    },
  };
}
