import { type ChatCompletionRequest, type FixtureResponse, LLMock } from "@copilotkit/aimock";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { CLIENTS, type ClientName } from "./clients.js";
import { asksModel, brokenRule } from "./wire-rules.js";

export interface Provider {
  readonly client: ClientName;
  readonly model: string;
}

/** No two share a model, so each is foreign to every other. */
export const PROVIDERS: readonly Provider[] = [
  { client: "openai", model: "deepseek-reasoner" },
  { client: "openai", model: "mistral-small" },
  { client: "openai responses", model: "gpt-6" },
  { client: "anthropic", model: "claude-haiku-4-5" },
  { client: "ollama", model: "qwen3" },
  { client: "AI SDK 7 openai-compatible", model: "kimi-k2" },
  { client: "AI SDK 6 openai-compatible", model: "glm-4.6" },
  { client: "AI SDK 7 anthropic", model: "claude-sonnet-4-5" },
  { client: "AI SDK 6 anthropic", model: "claude-opus-4-1" },
  { client: "AI SDK 7 openai chat", model: "gpt-4.1" },
  { client: "AI SDK 7 openai responses", model: "gpt-5" },
  { client: "AI SDK 7 google", model: "gemini-3-pro-preview" },
];

/**
 * Runs aimock on loopback for the tests of a file. It accepts nearly anything, so each request is first held to its
 * API's rules, and one that breaks a rule fails the test even if the client mends it afterwards.
 */
export function useAimock(script: (request: ChatCompletionRequest) => FixtureResponse) {
  const mock = new LLMock({ host: "127.0.0.1", port: 0, logLevel: "silent", chunkSize: 8 });
  mock.addFixture({ match: { predicate: () => true }, response: script });
  const broken: string[] = [];
  beforeAll(() => mock.start());
  afterAll(() => mock.stop());
  afterEach(() => void expect(broken.splice(0)).toEqual([]));

  /** `bodies` gets the text of each request for a reply. */
  return ({ client, model }: Provider, bodies: string[] = []) => {
    const checked: typeof fetch = async (url, init) => {
      if (asksModel(String(url))) {
        const rule = brokenRule(String(url), init?.body);
        if (rule) broken.push(`${client}: ${rule}`);
        bodies.push(String(init?.body));
      }
      return fetch(url, init);
    };
    return CLIENTS[client]({ url: mock.url, model, fetch: checked });
  };
}

export function lastUserText({ messages }: ChatCompletionRequest): string {
  return JSON.stringify(messages.findLast(({ role }) => role === "user")?.content);
}
