import { createHash } from "node:crypto";
import type { Ask } from "./reply-cache.js";
import type { Task } from "./tasks/task.js";
import type { WireMessage, WireRequest } from "./wire.js";

/** Watches one run on the wire, so that every loop is counted by the same rule. */
export class Traffic {
  tokens = 0;
  calls = 0;
  invalidCalls = 0;
  /** Set if the server failed, and so the run measured nothing. */
  fault: unknown;
  readonly transcript: string[] = [];
  readonly #task: Task;
  readonly #ask: Ask;
  #requests = 0;

  constructor(task: Task, ask: Ask) {
    this.#task = task;
    this.#ask = ask;
  }

  readonly fetch: typeof fetch = async (url, init) => {
    if (!init?.body) return fetch(url, init);
    const request = this.#reseeded(String(init.body));
    const { status, body } = await this.#ask(String(url), request).catch((error) => {
      this.fault = error;
      throw error;
    });
    const { messages, tools } = JSON.parse(request) as WireRequest;
    for (const message of messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1))
      this.#log(message);
    if (status === 200) this.#count(JSON.parse(body), tools !== undefined);
    else this.#log({ role: `status ${status}`, content: body });
    return new Response(body, { status, headers: { "content-type": "application/json" } });
  };

  /**
   * A server starts its random numbers afresh for each request. With one seed throughout, each reply's first token,
   * which decides between a call and an answer, would be drawn at the same quantile: for seed 1, far out in the tail.
   */
  #reseeded(body: string): string {
    const request = JSON.parse(body);
    const digest = createHash("sha256")
      .update(`${request.seed} ${this.#task.id} ${++this.#requests}`)
      .digest();
    return JSON.stringify({ ...request, seed: digest.readUInt32BE() >>> 1 });
  }

  #count(
    { choices, usage }: { choices: [{ message: WireMessage }]; usage?: { total_tokens: number } },
    native: boolean,
  ): void {
    const { message } = choices[0];
    this.#log(message);
    this.tokens += usage?.total_tokens ?? 0;
    const verdicts = (message.tool_calls ?? []).map((call) => this.#isValid(call.function));
    for (const printed of message.content?.split("<tool_call>").slice(1) ?? [])
      verdicts.push(!native && this.#isValidPrinted(printed));
    this.calls += verdicts.length;
    this.invalidCalls += verdicts.filter((valid) => !valid).length;
  }

  /** With prompted tools, text is how a call is meant to come. */
  #isValidPrinted(text: string): boolean {
    try {
      const call = JSON.parse(text.split("</tool_call>")[0] as string);
      return this.#isValid({ name: call.name, arguments: JSON.stringify(call.arguments) });
    } catch {
      return false;
    }
  }

  /** A call to a tool of the loop's own counts as invalid only if its arguments are not JSON. */
  #isValid(call: { name: string; arguments: string }): boolean {
    try {
      const input: unknown = JSON.parse(call.arguments);
      const tool = this.#task.tools.find(({ name }) => name === call.name);
      return tool ? tool.input.safeParse(input).success : call.name === "read_cut_output";
    } catch {
      return false;
    }
  }

  #log({ role, content, tool_calls: calls = [] }: WireMessage): void {
    const text = [content ?? "", ...calls.map((call) => `${call.function.name}(${call.function.arguments})`)].join(" ");
    this.transcript.push(`${role}: ${text.length > 400 ? `${text.slice(0, 150)} … ${text.slice(-250)}` : text}`);
  }
}
