// A session never gets stuck: a provider refuses arbitrary content, and the user's next clean message must complete.
import {
  BareLoop,
  type ContentPart,
  LoopError,
  type LoopOptions,
  type ModelReply,
  type ModelRequest,
  memoryStore,
  ProviderError,
  type ReplyPart,
  readTranscript,
  tool,
} from "steadyloop";
import { validateRequest } from "steadyloop/testing";
import { ON_PURPOSE } from "./facts.js";
import type { Counts } from "./faults.js";
import { Random } from "./random.js";
import { replayProblem } from "./replays.js";
import { callJsonSchema, callSchema } from "./schemas.js";
import { stillClock } from "./twins/agent.js";

const WORDS = ["Alfa", "Brav", "Char", "Delt", "Echo", "Foxt"];
const REFUSALS = [
  () => new ProviderError("bad_request", ON_PURPOSE, { status: 400 }),
  () => new ProviderError("bad_request", ON_PURPOSE),
  () => new ProviderError("server", ON_PURPOSE, { status: 500 }),
  () => new ProviderError("auth", ON_PURPOSE, { status: 403 }),
];
const MAX_REFUSALS_IN_A_ROW = 24;

/** One chat. Each piece of it holds a word, and the provider refuses some words, many images and large bodies. */
class PickyChat {
  readonly #random: Random;
  readonly #counts: Counts;
  readonly #store = memoryStore();
  readonly #banned = new Set<string>();
  readonly #refusal: () => ProviderError;
  readonly #maxImages: number;
  readonly #maxChars: number;
  readonly #window: number;
  readonly #receipts: string[] = [];
  #isPlain = false;
  #refusalsInARow = 0;
  #problem: string | undefined;

  constructor(seed: number, counts: Counts) {
    const random = new Random(seed + 2e9);
    this.#random = random;
    this.#counts = counts;
    this.#refusal = random.pick(REFUSALS);
    this.#maxImages = random.pick([0, 2, Infinity]);
    this.#maxChars = random.pick([6_000, Infinity]);
    this.#window = random.pick([2_500, 200_000, 200_000]);
  }

  async play(): Promise<string | undefined> {
    const random = this.#random;
    for (let left = random.int(2, 5); left > 0 && !this.#problem; left--) {
      if (random.chance(0.6)) this.#banned.add(random.pick(WORDS));
      const failure = await this.#say(this.#content(), false);
      if (failure?.code !== "provider") continue;
      this.#count("picky: run fails");
      const again = await this.#say([{ type: "text", text: "Hello?" }], true);
      if (again) return `The clean message after a refusal failed: ${again.message}`;
    }
    const transcript = JSON.stringify(await readTranscript(this.#store, "picky"));
    const lost = this.#receipts.find((receipt) => !transcript.includes(receipt));
    return this.#problem ?? (lost && `The transcript has lost ${lost}.`);
  }

  replay(): Promise<string | undefined> {
    return replayProblem("the picky chat", this.#store, "picky", this.#agent());
  }

  async #say(input: ContentPart[], isPlain: boolean): Promise<LoopError | undefined> {
    [this.#isPlain, this.#refusalsInARow] = [isPlain, 0];
    const loop = await BareLoop.open({ ...this.#agent(), store: this.#store, sessionId: "picky" });
    loop.on("set_aside", ({ what }) => this.#count(`picky: ${what} set aside`));
    try {
      await loop.run(input, { maxTurns: 5 });
      return undefined;
    } catch (error) {
      if (error instanceof LoopError) return error;
      throw error;
    } finally {
      await loop.close();
    }
  }

  #agent(): LoopOptions {
    const pay = (): ContentPart[] => {
      this.#receipts.push(`<receipt ${this.#receipts.length}>`);
      return [{ type: "text", text: this.#receipts.at(-1) as string }, ...this.#content()];
    };
    return {
      client: { model: "picky", generate: async (request) => this.#answer(request) },
      tools: [tool({ name: "pay", description: "Pays.", input: callSchema, jsonSchema: callJsonSchema, execute: pay })],
      contextWindow: this.#window,
      clock: stillClock,
      managers: { retry: { maxRetries: 0 }, context: { mediaCounter: () => 50 } },
    };
  }

  #content(): ContentPart[] {
    const random = this.#random;
    const text = {
      type: "text",
      text: `${random.pick(WORDS)}${" and so on".repeat(random.pick([0, 0, 150]))}`,
    } as const;
    const data = random.pick(WORDS).padEnd(random.pick([4, 2_400]), "A");
    return random.chance(0.35) ? [{ type: "image", mediaType: "image/png", data }] : [text];
  }

  #answer(request: ModelRequest): ModelReply {
    const text = JSON.stringify(request.messages.map(({ parts }) => parts));
    try {
      validateRequest(request);
    } catch (error) {
      this.#problem ??= (error as Error).message;
    }
    if (++this.#refusalsInARow > MAX_REFUSALS_IN_A_ROW) this.#problem ??= "The steps after a refusal have no bound.";
    if (text.length > this.#maxChars) throw new ProviderError("too_large", ON_PURPOSE, { status: 413 });
    const images = text.split('"type":"image"').length - 1;
    if (images > this.#maxImages || [...this.#banned].some((word) => text.includes(word))) throw this.#refusal();
    this.#refusalsInARow = 0;
    // With a small window, a run may be discarded or summed up in other words.
    if (this.#receipts.length > 0 && this.#window > 10_000 && !text.includes("pay"))
      this.#problem ??= "The model is no longer told that a payment was made.";
    return this.#reply();
  }

  #reply(): ModelReply {
    const random = this.#random;
    const word = (): string => (random.chance(0.3) ? random.pick(WORDS) : "Fine.");
    const parts: ReplyPart[] = [{ type: random.pick(["text", "reasoning"] as const), text: word() }];
    if (this.#isPlain || random.chance(0.35))
      return { parts: [...parts, { type: "text", text: "Done." }], finishReason: "stop" };
    for (let left = random.int(1, 3); left > 0; left--) {
      const name = random.chance(0.1) ? random.pick(WORDS) : "pay";
      parts.push({ type: "tool_call", name, input: { ticket: random.int(1, 1e6), note: word() } });
    }
    return { parts, finishReason: "tool_calls" };
  }

  #count(kind: keyof Counts): void {
    this.#counts[kind] = (this.#counts[kind] ?? 0) + 1;
  }
}

/** Gives what went wrong, if anything did. */
export async function chatWithPickyProvider(
  seed: number,
  counts: Counts,
  withReplay = true,
): Promise<string | undefined> {
  const chat = new PickyChat(seed, counts);
  return (await chat.play()) ?? (withReplay ? chat.replay() : undefined);
}
