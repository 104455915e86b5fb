import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createAnthropic as createAnthropic6 } from "ai-v6-anthropic";
import { createOpenAICompatible as createOpenAICompatible6 } from "ai-v6-openai-compatible";
import type { ModelClient } from "steadyloop";
import { fromAiSdk } from "steadyloop/ai-sdk";
import { anthropic } from "steadyloop/anthropic";
import { ollama } from "steadyloop/ollama";
import { openai } from "steadyloop/openai";

export interface Address {
  /** The origin of a server that the test started. */
  readonly url: string;
  readonly model: string;
  readonly fetch?: typeof fetch;
}

const at = ({ url, fetch }: Address, path = "/v1") => ({ baseURL: url + path, apiKey: "dummy", fetch });
const compatible = (address: Address) => ({ ...at(address), name: "local", includeUsage: true });

/** Every way to a model over HTTP. */
export const CLIENTS = {
  openai: (address) => openai({ ...at(address), model: address.model }),
  "openai responses": (address) => openai({ ...at(address), model: address.model, api: "responses" }),
  anthropic: (address) => anthropic({ ...at(address), model: address.model }),
  ollama: (address) => ollama({ ...at(address, ""), model: address.model, contextWindow: 2048 }),
  "AI SDK 7 openai-compatible": (address) => fromAiSdk(createOpenAICompatible(compatible(address))(address.model)),
  "AI SDK 6 openai-compatible": (address) => fromAiSdk(createOpenAICompatible6(compatible(address))(address.model)),
  "AI SDK 7 anthropic": (address) => fromAiSdk(createAnthropic(at(address))(address.model)),
  "AI SDK 6 anthropic": (address) => fromAiSdk(createAnthropic6(at(address))(address.model)),
  "AI SDK 7 openai chat": (address) => fromAiSdk(createOpenAI(at(address)).chat(address.model)),
  "AI SDK 7 openai responses": (address) => fromAiSdk(createOpenAI(at(address)).responses(address.model)),
  "AI SDK 7 google": (address) => fromAiSdk(createGoogleGenerativeAI(at(address, "/v1beta"))(address.model)),
} satisfies Record<string, (address: Address) => ModelClient>;

export type ClientName = keyof typeof CLIENTS;
