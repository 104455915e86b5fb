import { ProviderError } from "../../core/errors.js";
import { textPart } from "../../core/messages.js";
import type { GenerateOptions, ModelReply, ModelRequest, ModelSettings, ReplyPart } from "../../core/model.js";
import { extraFields, offerFor } from "../mend/index.js";
import { mergeCalls, PrintedFilter } from "../printed/index.js";
import { replyGrammar } from "../prompted/index.js";
import { THOUGHT_TOKENS } from "./chats.js";
import type { Engine } from "./engine.js";
import type { ChatItem, Sampling, Sequence } from "./peer.js";

/** node-llama-cpp drops old messages, without a word, once the window is nearly full. It must never get that far. */
const SPARE_TOKENS = 16;
/** A step cannot be interrupted, so this bounds the work that goes on after a cancel. */
const STEP_TOKENS = 128;
const OWN_FIELDS = ["signal", "grammar", "functions", "maxTokens", "contextShift", "onResponseChunk"];

type Listeners = GenerateOptions & { readonly signal: AbortSignal };

/** One reply. `history` is the request in its prompted form. The caller has the engine to itself. */
export async function generate(
  { llama, model, sequence, chats }: Engine,
  request: ModelRequest,
  history: readonly ChatItem[],
  listeners: Listeners,
): Promise<ModelReply> {
  const { signal, onDelta, onProgress } = listeners;
  const { tools, forced } = offerFor(request);
  const chat = chats.for(request);
  const sampling = samplingOf(request.settings);
  const prompt = chat.chatWrapper.generateContextState({ chatHistory: history }).contextText.tokenize(model.tokenizer);
  const room = roomAfter(prompt.length, sequence.contextSize);
  const cachedInputTokens = await readPrompt(sequence, prompt, listeners);

  const grammar = replyGrammar(request);
  const typedAnswer = request.outputSchema !== undefined;
  const filter = new PrintedFilter({ tools, typedAnswer, onDelta, onProgress });
  const sampledBefore = sequence.tokenMeter.usedOutputTokens;
  let thought = "";
  const { metadata } = await chat.generateResponse(history, {
    ...sampling,
    signal,
    grammar: grammar === undefined ? undefined : await llama.createGrammar({ grammar }),
    maxTokens: Math.min(room, request.settings.maxOutputTokens ?? room),
    onResponseChunk({ text, segmentType }): void {
      if (signal.aborted || text === "") return;
      // The grammar of a forced call or typed answer allows no reasoning, even where the template has opened some.
      if (segmentType === "thought" && !forced && !typedAnswer) {
        thought += text;
        filter.noteReasoning(text);
        onDelta?.({ type: "reasoning", text });
      } else filter.push(text);
    },
  });
  signal.throwIfAborted();

  const wasCut = metadata.stopReason === "maxTokens";
  const { text, reasoning, calls } = filter.end(wasCut);
  const parts: ReplyPart[] = [];
  if (thought + reasoning) parts.push({ type: "reasoning", text: thought + reasoning });
  if (text) parts.push(textPart(text));
  const outputTokens = sequence.tokenMeter.usedOutputTokens - sampledBefore;
  return {
    parts: parts.concat(mergeCalls([], calls, wasCut)),
    finishReason: wasCut ? "length" : calls.length > 0 ? "tool_calls" : "stop",
    usage: { inputTokens: prompt.length, outputTokens, cachedInputTokens },
  };
}

function roomAfter(promptTokens: number, window: number): number {
  const room = window - promptTokens - SPARE_TOKENS;
  if (room > 0) return room;
  throw new ProviderError(
    "overflow",
    `The prompt has ${promptTokens} tokens, which leaves no room for a reply in a window of ${window}. Shorten the conversation, or raise the contextWindow option of local().`,
    { limitTokens: window, promptTokens },
  );
}

/** Reads what the cache lacks, and returns how much it had. The last token is left, since sampling starts from it. */
async function readPrompt(sequence: Sequence, prompt: number[], { signal, onProgress }: Listeners): Promise<number> {
  const known = prompt.slice(0, -1);
  await sequence.adaptStateToTokens(known, false);
  const cached = sequence.nextTokenIndex;
  for (let start = cached; start < known.length; start += STEP_TOKENS) {
    signal.throwIfAborted();
    await sequence.evaluateWithoutGeneratingNewTokens(known.slice(start, start + STEP_TOKENS));
    onProgress?.();
  }
  return cached;
}

function samplingOf(settings: ModelSettings): Sampling {
  // The default of node-llama-cpp is greedy, with which a retry would only repeat itself. This is llama-server's.
  const { temperature = 0.8, topP, stopSequences, reasoning } = settings;
  return {
    temperature,
    topP,
    // Its default seed is the current second.
    seed: (settings.seed ?? Math.random() * 2 ** 32) >>> 0,
    customStopTriggers: stopSequences,
    // A penalty on repeats spoils JSON, and text that a call must copy.
    repeatPenalty: false,
    budgets: reasoning && { thoughtTokens: THOUGHT_TOKENS[reasoning], commentTokens: Infinity },
    ...extraFields(settings, "local", OWN_FIELDS),
  };
}
