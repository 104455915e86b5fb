import { isObject } from "../../core/json.js";
import type { FinishReason, GenerateOptions, ModelReply, ReplyPart, ToolSpec } from "../../core/model.js";
import type { Usage } from "../../core/usage.js";
import type { Endpoint } from "../http/endpoint.js";
import { refusal, unreadableReply } from "../http/failures.js";
import { finishReasonIn } from "../http/finish-reason.js";
import type { LineSink } from "../http/json-lines.js";
import { filled, tokenCount } from "../http/wire-json.js";
import { isCut, stamp } from "../mend/index.js";
import { mergeCalls, PrintedFilter } from "../printed/index.js";
import { AnswerReader } from "../prompted/index.js";
import { CallList } from "./call-list.js";

type Fields = Record<string, unknown>;

export interface Expected {
  readonly tools: readonly ToolSpec[];
  /** The tools whose calls are taken out of the text. Missing if the text stays as it is, reasoning included. */
  readonly printable: readonly ToolSpec[] | undefined;
  readonly typedAnswer: boolean;
  /** A plain answer comes as `{"answer": "…"}`. */
  readonly wrappedAnswer: boolean;
}

/** Builds one reply from the lines of a stream. A reply that is not streamed is a single such line. */
export class ReplyBuilder implements LineSink {
  usage: Usage | undefined;
  readonly #endpoint: Endpoint;
  readonly #model: string;
  readonly #listeners: GenerateOptions;
  readonly #printed: PrintedFilter | AnswerReader | undefined;
  readonly #calls: CallList;
  #text = "";
  #thinking = "";
  #finishReason: FinishReason | undefined;
  #done = false;

  constructor(endpoint: Endpoint, model: string, listeners: GenerateOptions, expected: Expected) {
    const { onDelta, onProgress } = listeners;
    this.#endpoint = endpoint;
    this.#model = model;
    this.#listeners = listeners;
    const { printable: tools, typedAnswer, wrappedAnswer } = expected;
    const Reader = wrappedAnswer ? AnswerReader : PrintedFilter;
    this.#printed = tools && new Reader({ tools, typedAnswer, onDelta, onProgress });
    this.#calls = new CallList(expected.tools, onDelta);
  }

  event(line: unknown): void {
    if (!isObject(line)) return;
    this.#count(line);
    if (line.error) throw refusal(this.#endpoint, JSON.stringify(line));
    if ("choices" in line) throw unreadableReply(this.#endpoint, "is in OpenAI's format", JSON.stringify(line));
    if (isObject(line.message)) this.#read(line.message);

    const reason = finishReasonIn(this.#endpoint, "done_reason", line.done_reason);
    // A gateway's closing "stop" must not hide that the output was cut.
    if (reason && !this.#wasCut) this.#finishReason = reason === "tool_calls" ? "stop" : reason;
    this.#done = line.done === true || (reason !== undefined && line.done !== false);
  }

  isComplete(): boolean {
    return this.#done;
  }

  build(): ModelReply {
    const { text = this.#text, reasoning = "", calls: printed = [] } = this.#printed?.end(this.#wasCut) ?? {};
    const calls = mergeCalls(this.#calls.build(), printed, this.#wasCut);
    const thought = this.#thinking + reasoning;
    const parts: ReplyPart[] = [];
    if (thought) {
      parts.push({ type: "reasoning", text: thought, providerData: stamp({ adapter: "ollama", model: this.#model }) });
    }
    if (text) parts.push({ type: "text", text });
    const reason = this.#finishReason ?? "other";
    const finishReason = calls.length > 0 && !this.#wasCut ? "tool_calls" : reason;
    return { parts: parts.concat(calls), finishReason, ...(this.usage && { usage: this.usage }) };
  }

  get #wasCut(): boolean {
    return isCut(this.#finishReason);
  }

  #read({ thinking, content, tool_calls: calls }: Fields): void {
    const thought = filled(thinking);
    if (thought) {
      this.#thinking += thought;
      this.#printed?.noteReasoning(thought);
      this.#listeners.onDelta?.({ type: "reasoning", text: thought });
    }
    const pieces: unknown[] = Array.isArray(content) ? content : [content];
    for (const piece of pieces) this.#addText(filled(isObject(piece) ? piece.text : piece));
    for (const entry of [calls].flat()) if (isObject(entry)) this.#calls.add(entry);
  }

  #addText(text: string | undefined): void {
    if (!text) return;
    if (this.#printed) this.#printed.push(text);
    else {
      this.#text += text;
      this.#listeners.onDelta?.({ type: "text", text });
    }
  }

  /** The server leaves out a count of zero, and counts are totals so far wherever they come. */
  #count(line: Fields): void {
    const inputTokens = tokenCount(line.prompt_eval_count) || this.usage?.inputTokens || 0;
    const outputTokens = tokenCount(line.eval_count) || this.usage?.outputTokens || 0;
    if (inputTokens + outputTokens > 0) this.usage = { inputTokens, outputTokens };
  }
}
