import type { Approval } from "../../index.js";
import { oneLine } from "../terminal/escapes.js";
import { takeKeyboard } from "../terminal/keyboard.js";
import { LineEditor } from "../terminal/line-editor.js";
import type { Output } from "../terminal/output.js";
import { type Footer, Screen } from "../terminal/screen.js";
import { clipped } from "../terminal/width.js";
import type { Display } from "./display.js";
import { answerIn, QUESTION } from "./question.js";

/** What the user's keys mean, apart from editing and answering. */
interface ConsoleListener {
  line(text: string): void;
  /** Ctrl-C. */
  interrupt(): void;
  /** Ctrl-D on an empty line. */
  leave(): void;
}

interface Question {
  /** False for the first moment, in which a key cannot be a reaction to what was just shown. */
  isOpen: boolean;
  settle(approval: Approval | undefined): void;
}

const REACTION_MS = 400;
const MAX_INPUT_ROWS = 6;
const MAX_QUEUED_ROWS = 3;

/** A terminal with a person at it: the transcript, a line to type on, and a status row. */
export class Console implements Display {
  readonly output: Output;
  /** Guidance that the model has not been given yet. */
  queued: readonly string[] = [];
  /** The right-hand end of the status row. */
  meter = "";
  readonly #screen: Screen;
  readonly #editor = new LineEditor();
  #listener: ConsoleListener | undefined;
  #giveBack: (() => void) | undefined;
  #activity: string | undefined;
  #hint: string | undefined;
  #question: Question | undefined;
  /** The open question under which the line was begun and wholly typed. The line can answer no other. */
  #typedUnder: Question | undefined;
  #isRefreshDue = false;

  constructor(output: Output) {
    this.output = output;
    this.#screen = new Screen(output, () => this.#footer());
  }

  get columns(): number {
    return this.output.columns;
  }

  get draft(): string {
    return this.#editor.text;
  }

  print(text: string): void {
    this.#screen.print(text);
  }

  stream(text: string): void {
    this.#screen.stream(text);
  }

  endReply(): void {
    this.#screen.keepReply();
  }

  dropReply(): void {
    this.#screen.eraseReply();
  }

  setActivity(text: string | undefined): void {
    if (text === this.#activity) return;
    this.#activity = text;
    this.#screen.refresh();
  }

  /** Shown in the status row until the next key. */
  hint(text: string): void {
    this.#hint = text;
    this.refresh();
  }

  setDraft(text: string): void {
    this.#editor.take();
    this.#insert(text, false);
    this.refresh();
  }

  /** Many keys can come at once, and one drawing serves them all. */
  readonly refresh = (): void => {
    if (this.#isRefreshDue) return;
    this.#isRefreshDue = true;
    queueMicrotask(() => {
      this.#isRefreshDue = false;
      this.#screen.refresh();
    });
  };

  /** Takes the keyboard until `release`. */
  listen(listener: ConsoleListener): void {
    this.#listener = listener;
    this.#giveBack = takeKeyboard(this.output, {
      key: (name, text) => this.#press(name, text),
      paste: (text) => {
        this.#hint = undefined;
        this.#insert(text, false);
        this.refresh();
      },
    });
    process.on("SIGWINCH", this.refresh);
    this.#screen.refresh();
  }

  release(): void {
    process.off("SIGWINCH", this.refresh);
    this.#listener = undefined;
    this.#screen.refresh();
    this.#giveBack?.();
    this.#giveBack = undefined;
  }

  /** Gives nothing if it is withdrawn, or the signal aborts. The console must be listening. */
  ask(details: string, signal: AbortSignal): Promise<Approval | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const withdraw = (): void => question.settle(undefined);
      const question: Question = {
        isOpen: false,
        settle: (approval) => {
          clearTimeout(opening);
          signal.removeEventListener("abort", withdraw);
          this.#question = undefined;
          this.refresh();
          resolve(approval);
        },
      };
      this.#question = question;
      this.print(`\n${details}`);
      signal.addEventListener("abort", withdraw);
      const opening = setTimeout(() => {
        question.isOpen = true;
        this.refresh();
      }, REACTION_MS);
    });
  }

  /** Leaves the question unanswered. Returns whether there was one. */
  withdrawQuestion(): boolean {
    const question = this.#question;
    question?.settle(undefined);
    return question !== undefined;
  }

  #press(name: string, text: string): void {
    this.#hint = undefined;
    if (name === "return" || name === "enter") this.#submit();
    else if (name === "ctrl-c") this.#listener?.interrupt();
    else if (name === "ctrl-z") this.#suspend();
    else if (name === "ctrl-d" && this.draft === "") this.#listener?.leave();
    else if (text && !/\p{Cc}/u.test(text)) this.#insert(text, true);
    else {
      if (name === "up" || name === "down") this.#typedUnder = undefined;
      this.#editor.press(name);
    }
    this.refresh();
  }

  #insert(text: string, isTyped: boolean): void {
    if (this.draft.trim() === "") this.#typedUnder = isTyped && this.#question?.isOpen ? this.#question : undefined;
    this.#editor.insert(text);
  }

  #submit(): void {
    const line = this.#editor.take().trim();
    const question = this.#question;
    const answer = question && answerIn(line);
    if (question && answer !== undefined && this.#typedUnder === question) {
      this.print(this.output.paint("dim", answer === true ? "Allowed." : "Denied."));
      question.settle(answer);
    } else if (typeof answer === "boolean") this.#hint = "That was not typed after the question. Type it again.";
    else if (line) {
      this.#editor.remember(line);
      this.#listener?.line(line);
    }
  }

  /** In raw mode the terminal leaves job control to the program. */
  #suspend(): void {
    const listener = this.#listener;
    if (!listener || process.platform === "win32") return;
    this.release();
    // The whole group stops, as it would for the terminal's own Ctrl-Z, and this call returns when it goes on.
    process.kill(0, "SIGTSTP");
    this.listen(listener);
  }

  #footer(): Footer {
    const { paint } = this.output;
    const row = (text: string): string => clipped(text, this.columns - 1);
    if (!this.#listener) return { rows: this.#activity ? [paint("dim", row(`… ${this.#activity}`))] : [] };

    const queued = this.queued.slice(-MAX_QUEUED_ROWS).map((text) => paint("dim", row(`queued: ${oneLine(text)}`)));
    const isAsking = this.#question?.isOpen === true;
    const head = [...(this.#question ? [] : [""]), ...queued, ...(isAsking ? [paint("yellow", row(QUESTION))] : [])];
    const input = this.#editor.layout(this.columns - 3, Math.max(1, Math.min(MAX_INPUT_ROWS, this.output.rows - 8)));
    const typed = input.rows.map((text, index) => `${index === 0 ? paint("cyan", ">") : " "} ${text}`);
    const isOldDraft = isAsking && this.draft !== "" && this.#typedUnder !== this.#question;
    const hint = this.#hint ?? (isOldDraft ? "This line is no answer. Send it, or clear it with Ctrl-U." : undefined);
    const activity = this.#activity && !this.#question ? `${clipped(this.#activity, 32)}…` : "";
    const status = hint ?? [activity, this.meter].filter(Boolean).join(" · ");
    return {
      rows: [...head, ...typed, paint("dim", row(status))],
      cursor: { row: head.length + input.row, column: input.column + 2 },
    };
  }
}
