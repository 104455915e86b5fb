import { describe } from "vitest";
import { lastUserText, PROVIDERS, useAimock } from "./aimock.js";
import type { ClientName } from "./clients.js";
import { conformance, PROMPTS, type Subject } from "./suite.js";

const CITY = '{"city":"Oslo"}';
const usage = {
  ...{ prompt_tokens: 20, completion_tokens: 5, total_tokens: 25, input_tokens: 20, output_tokens: 5 },
  ...{ promptTokenCount: 20, candidatesTokenCount: 5, totalTokenCount: 25 },
};

const LACKS: Partial<Record<ClientName, Subject["lacks"]>> = {
  ollama: { usage: "aimock counts zero on this route", finishReasons: "aimock ignores the fixture's reason here" },
  "openai responses": { finishReasons: "aimock gives no incomplete_details" },
  "AI SDK 7 openai responses": { finishReasons: "aimock gives no incomplete_details" },
};

const connect = useAimock((request) => {
  const asked = lastUserText(request);
  const ends = (prompt: string) => asked.endsWith(`${prompt}"`);
  const name = request.tools?.[0]?.function.name;
  if (ends(PROMPTS.tooLong))
    return { status: 400, error: { message: "prompt is too long: 6000 tokens > 2048 maximum" } };
  if (ends(PROMPTS.story)) return { content: "Once upon a time, there was a", finishReason: "length", usage };
  if (ends(PROMPTS.chat)) return { content: "It is Paris, naturellement.", reasoning: "An easy one.", usage };
  if (!name) return { content: CITY, usage };
  // Gemini ends a reply that has calls with STOP, where aimock would say FUNCTION_CALL.
  const finishReason = request.model.startsWith("gemini") ? "stop" : undefined;
  return { toolCalls: [{ name, arguments: CITY }], finishReason, usage };
});

describe.each(PROVIDERS)("$client, as $model, against aimock", (provider) => {
  conformance({ connect: () => connect(provider), lacks: LACKS[provider.client] });
});
