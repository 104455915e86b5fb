import { emitKeypressEvents, type Key } from "node:readline";
import type { Output } from "./output.js";

interface KeyListener {
  /** `name` is such as "left" or "ctrl-c". `text` is what the key types, if anything. */
  key(name: string, text: string): void;
  paste(text: string): void;
}

const MARK_PASTES = "\u001b[?2004h";
const UNMARK_PASTES = "\u001b[?2004l";

/** Takes the terminal's keys, and returns the function that gives the terminal back as it was. */
export function takeKeyboard(output: Output, listener: KeyListener): () => void {
  const { stdin } = process;
  let pasted: string | undefined;
  const onKey = (text: string | undefined, { name = "", ctrl, meta, sequence = "" }: Key): void => {
    if (name === "paste-start") pasted = "";
    else if (name === "paste-end") {
      listener.paste((pasted ?? "").replace(/\r\n?/g, "\n"));
      pasted = undefined;
    } else if (pasted !== undefined) pasted += sequence;
    else listener.key(`${ctrl ? "ctrl-" : ""}${meta ? "alt-" : ""}${name}`, ctrl || meta ? "" : (text ?? ""));
  };
  // A terminal that has hung up fails every call, and its SIGHUP is what ends the command.
  if (stdin.listenerCount("error") === 0) stdin.on("error", () => undefined);
  emitKeypressEvents(stdin);
  stdin.setRawMode(true).on("keypress", onKey).resume();
  output.write(MARK_PASTES);
  return () => {
    output.write(UNMARK_PASTES);
    stdin.off("keypress", onKey).setRawMode(false).pause();
  };
}
