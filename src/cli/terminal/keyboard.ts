import { emitKeypressEvents, type Interface, type Key } from "node:readline";
import type { Output } from "./output.js";

interface KeyListener {
  /** `name` is such as "left" or "ctrl-c". `text` is what the key types, if anything. */
  key(name: string, text: string): void;
  paste(text: string): void;
}

const MARK_PASTES = "\u001b[?2004h";
const UNMARK_PASTES = "\u001b[?2004l";
const PASTE_END = "\u001b[201~";
/** How long an Esc may yet become another key's sequence. Node's half second makes a cancel feel late. */
const ESCAPE_MS = 50;
/** Keys that Node names badly or not at all. Shift-Enter differs from Enter only in some terminals. */
const NAMES = new Map([
  ["\u001b", "escape"],
  ["\u001b\u001b", "escape"],
  ["\u001b[13;2u", "alt-return"],
  ["\u001f", "ctrl-_"],
]);

/** Takes the terminal's keys, and returns the function that gives the terminal back as it was. */
export function takeKeyboard(output: Output, listener: KeyListener): () => void {
  const { stdin } = process;
  let pasted: string | undefined;
  const onKey = (text: string | undefined, { name = "", ctrl, meta, sequence = "" }: Key): void => {
    if (pasted !== undefined) {
      pasted += sequence;
      // A slow link can split the end mark, which then comes as single characters.
      if (!sequence.endsWith("~") || !pasted.endsWith(PASTE_END)) return;
      listener.paste(pasted.slice(0, -PASTE_END.length).replace(/\r\n?/g, "\n"));
      pasted = undefined;
    } else if (name === "paste-start") pasted = "";
    else {
      const typed = ctrl || meta || !text || /\p{Cc}/u.test(text) ? "" : text;
      listener.key(NAMES.get(sequence) ?? `${ctrl ? "ctrl-" : ""}${meta ? "alt-" : ""}${name}`, typed);
    }
  };
  // A terminal that has hung up fails every call, and its SIGHUP is what ends the command.
  if (stdin.listenerCount("error") === 0) stdin.on("error", () => undefined);
  emitKeypressEvents(stdin, { escapeCodeTimeout: ESCAPE_MS } as unknown as Interface);
  stdin.setRawMode(true).on("keypress", onKey).resume();
  output.write(MARK_PASTES);
  return () => {
    output.write(UNMARK_PASTES);
    stdin.off("keypress", onKey).setRawMode(false).pause();
  };
}
