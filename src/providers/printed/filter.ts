import type { ModelDelta, ReplyCall, ToolSpec } from "../../core/model.js";
import { Cursor } from "./cursor.js";
import { CALL_OPENERS, opensBareCall, readBare, readTagged } from "./markup.js";
import { Prose } from "./prose.js";

const THINK = "<think>";
const END_THINK = "</think>";
const END_CALL = "</tool_call>";
const THINK_TAGS = [THINK, END_THINK];
const ALL_TAGS = [...THINK_TAGS, END_CALL, ...CALL_OPENERS];
const TAG_START = /[<[]/g;
/** How much of a reply's start tells whether it may be a bare call. */
const HEAD_CHARS = 96;
const MAY_OPEN_BARE = /^(?:`{1,2}$|```[\w-]*\s*[<[]|(?:```[\w-]*\s*)?(?:\[\s*)?(?:\{|$))/;
const SENTENCE_GOES_ON = /[ \t]*[^\s<[]/y;
const SPACE = /\s*/y;

export interface PrintedOptions {
  /** The tools that may be called, under their own names; aliases are understood. Give none to recover no call. */
  readonly tools: readonly ToolSpec[];
  /** The request has an `outputSchema`, so JSON is the answer, whatever it looks like. */
  readonly typedAnswer?: boolean;
  /** Gets the text and the reasoning as they become certain. Recovered calls have no deltas. */
  readonly onDelta?: (delta: ModelDelta) => void;
  /** Called for a piece that was held back whole. */
  readonly onProgress?: () => void;
}

export interface Printed {
  readonly text: string;
  readonly reasoning: string;
  /** They have no ids. One that was cut off has arguments that the loop reports as cut off, and never runs. */
  readonly calls: readonly ReplyCall[];
}

/**
 * Takes printed calls and `<think>` reasoning out of the text of one reply: `push` each piece, then call `end`.
 * Where the pieces are split never changes the result.
 *
 * Text passes at once, apart from a tail that may be half a tag. From the first sign of a call on, everything is held
 * and read once at the end. A call is nearly always the end of a reply, and so no character is read again and again.
 *
 * After a lone `</think>` the text before it is taken back with a `reset` delta, and shown again as reasoning.
 */
export class PrintedFilter {
  readonly #options: PrintedOptions;
  readonly #tags: readonly string[];
  #state: "start" | "thinking" | "prose" | "verbatim" = "start";
  #prose = new Prose();
  #pending = "";
  #holding = false;
  #ending: "whole" | "cut" | undefined;
  /** White space before the first text. It is shown with that text, unless it is only the padding of markup. */
  #space = "";
  #afterMarkup = false;
  /** All that was read, for as long as a lone closing tag could make it reasoning. */
  #mayBeThought: string | undefined = "";
  #text = "";
  #reasoning = "";
  #calls: ReplyCall[] = [];

  constructor(options: PrintedOptions) {
    this.#options = options;
    this.#tags = options.tools.length > 0 ? ALL_TAGS : THINK_TAGS;
  }

  push(piece: string): void {
    if (piece === "") return;
    if (this.#state === "prose" && this.#pending === "" && !piece.includes("<") && !piece.includes("[")) {
      if (this.#mayBeThought !== undefined) this.#mayBeThought += piece;
      this.#show(piece);
      return;
    }
    const shown = this.#text.length + this.#reasoning.length;
    this.#pending += piece;
    if (!this.#holding) this.#drain();
    if (shown === this.#text.length + this.#reasoning.length) this.#options.onProgress?.();
  }

  /** Says that the server sent reasoning in a field of its own, so text before a `</think>` is not reasoning. */
  noteReasoning(): void {
    this.#mayBeThought = undefined;
  }

  /** Shows what was held back. `wasCut`: the reply did not end by the model's choice. */
  end(wasCut: boolean): Printed {
    this.#ending = wasCut ? "cut" : "whole";
    this.#drain();
    if (!this.#afterMarkup) this.#show("");
    return { text: this.#text, reasoning: this.#reasoning, calls: this.#calls };
  }

  #drain(): void {
    while (this.#pending !== "" && this.#step());
  }

  /** Returns whether to go on, rather than wait for more. */
  #step(): boolean {
    switch (this.#state) {
      case "start":
        return this.#readStart();
      case "thinking":
        return this.#readThought();
      case "prose":
        return this.#readProse();
      case "verbatim":
        return this.#pass(this.#pending.length);
    }
  }

  #readStart(): boolean {
    const { tools, typedAnswer } = this.#options;
    this.#space += this.#take(this.#pending.length - this.#pending.trimStart().length);
    if (this.#pending === "") return false;
    const head = this.#pending.slice(0, HEAD_CHARS);
    if (typedAnswer && /^[{`]/.test(head)) {
      this.#state = "verbatim";
      return true;
    }
    if (!typedAnswer && tools.length > 0 && MAY_OPEN_BARE.test(head)) {
      if (!this.#ending && head.length < HEAD_CHARS) return false;
      if (opensBareCall(head, tools)) {
        if (!this.#ending) return this.#hold();
        const calls = readBare(this.#pending, tools, this.#ending === "cut");
        if (calls) return this.#recover(calls, this.#pending.length);
      }
    }
    this.#state = "prose";
    return true;
  }

  #readThought(): boolean {
    const pending = this.#pending;
    const end = pending.indexOf(END_THINK);
    const lastTag = end < 0 ? pending.lastIndexOf("<") : -1;
    const halfTag = !this.#ending && lastTag >= 0 && END_THINK.startsWith(pending.slice(lastTag));
    this.#think(this.#take(end >= 0 ? end : halfTag ? lastTag : pending.length));
    return end >= 0 && this.#skipTag(END_THINK, "start");
  }

  #readProse(): boolean {
    const pending = this.#pending;
    TAG_START.lastIndex = 0;
    for (let found = TAG_START.exec(pending); found; found = TAG_START.exec(pending)) {
      const { index } = found;
      const tag = this.#tags.find((candidate) => pending.startsWith(candidate, index));
      const rest = pending.length - index;
      if (!tag && !this.#tags.some((one) => rest < one.length && one.startsWith(pending.slice(index)))) continue;
      if (index > 0) return this.#pass(index);
      if (this.#prose.quotesNext()) return this.#pass(1);
      if (tag) return this.#readTag(tag);
      if (!this.#ending) return false;
      return this.#ending === "cut" && (rest > 1 || this.#calls.length > 0)
        ? this.#recover([], rest)
        : this.#pass(rest);
    }
    return this.#pass(pending.length);
  }

  #readTag(tag: string): boolean {
    if (tag === THINK) {
      this.#mayBeThought = undefined;
      const mentioned = this.#prose.midSentence && this.#prose.afterSpace;
      return mentioned ? this.#pass(tag.length) : this.#skipTag(tag, "thinking");
    }
    if (tag === END_THINK && this.#mayBeThought !== undefined) return this.#retract(this.#mayBeThought);
    // A server that parses the markup itself may leave a closing tag behind.
    if (tag === END_THINK || tag === END_CALL) {
      return this.#text === "" ? this.#skipTag(tag, "start") : this.#pass(tag.length);
    }
    if (!this.#ending) return this.#hold();
    const wasCut = this.#ending === "cut";
    const { calls, end } = readTagged(this.#pending, 0, this.#options.tools, wasCut);
    const inSentence = calls?.length === 0 ? !wasCut : new Cursor(this.#pending, end).peek(SENTENCE_GOES_ON) !== null;
    return calls && !(this.#prose.midSentence && inSentence) ? this.#recover(calls, end) : this.#pass(end);
  }

  /** The prompt itself opened the reasoning, so all until now was that, any drafts of calls included. */
  #retract(thought: string): boolean {
    this.#mayBeThought = undefined;
    if (this.#text !== "") this.#options.onDelta?.({ type: "reset" });
    this.#text = "";
    this.#calls = [];
    this.#prose = new Prose();
    this.#think(thought);
    return this.#skipTag(END_THINK, "start");
  }

  #recover(calls: readonly ReplyCall[], end: number): boolean {
    for (const call of calls) this.#calls.push(call);
    this.#take(end);
    this.#take(new Cursor(this.#pending, 0).peek(SPACE)?.[0].length ?? 0);
    this.#afterMarkup = true;
    this.#prose.endSentence();
    return true;
  }

  #skipTag(tag: string, next: "start" | "thinking"): boolean {
    this.#take(tag.length);
    this.#afterMarkup = true;
    this.#state = next === "start" && this.#text !== "" ? "prose" : next;
    return true;
  }

  #hold(): boolean {
    this.#holding = true;
    return false;
  }

  #take(length: number): string {
    const taken = this.#pending.slice(0, length);
    this.#pending = this.#pending.slice(length);
    if (this.#mayBeThought !== undefined) this.#mayBeThought += taken;
    return taken;
  }

  #pass(length: number): boolean {
    this.#show(this.#take(length));
    return true;
  }

  #show(piece: string): void {
    const text = this.#afterMarkup ? piece : this.#space + piece;
    this.#space = "";
    if (text === "") return;
    this.#text += text;
    this.#prose.read(text);
    this.#options.onDelta?.({ type: "text", text });
  }

  #think(piece: string): void {
    const text = this.#reasoning === "" ? piece.trimStart() : piece;
    if (text === "") return;
    this.#reasoning += text;
    this.#options.onDelta?.({ type: "reasoning", text });
  }
}
