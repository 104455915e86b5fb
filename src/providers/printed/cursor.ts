/** A place in a text that only moves forward, which keeps the readers of markup linear. */
export class Cursor {
  readonly text: string;
  at: number;

  constructor(text: string, at: number) {
    this.text = text;
    this.at = at;
  }

  get ended(): boolean {
    return this.at >= this.text.length;
  }

  /** Steps over the next match of a sticky or global pattern. Without a match it stays where it is. */
  take(pattern: RegExp): RegExpExecArray | null {
    const found = this.peek(pattern);
    if (found) this.at = found.index + found[0].length;
    return found;
  }

  takeFirst(patterns: readonly RegExp[]): RegExpExecArray | null {
    for (const pattern of patterns) {
      const found = this.take(pattern);
      if (found) return found;
    }
    return null;
  }

  /** The text before `end`, and steps over both. If that never comes, all the rest. */
  takeUntil(end: string): string {
    const { text, at } = this;
    const index = text.indexOf(end, at);
    this.at = index < 0 ? text.length : index + end.length;
    return text.slice(at, index < 0 ? undefined : index);
  }

  peek(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    return pattern.exec(this.text);
  }

  finish(): void {
    this.at = this.text.length;
  }
}

/** A call as it was printed, which may name no tool at all. */
export interface Draft {
  /** Missing if the markup ended before it. */
  readonly name: string | undefined;
  /** JSON text, perhaps sloppy. Missing if the markup ended before the arguments did. */
  readonly inputText: string | undefined;
  /** It reads as a call even with no tag around it. */
  readonly unmistakable: boolean;
}

/** In place of arguments that cannot be read. It is JSON, so no repair guesses at it, and no object, so nothing runs. */
export const UNREADABLE = "[]";
