import { digest } from "./digest.js";

const ACCEPTED = {
  openai: /^.{1,40}$/,
  responses: /^[\w.:-]{1,64}$/,
  anthropic: /^[\w-]{1,64}$/,
  mistral: /^[a-zA-Z0-9]{9}$/,
  /** Behind a compatible server may be any provider. Kimi's own `functions.name:0` must go back as it came. */
  compatible: /^(?:[\w-]{1,40}|functions\.[\w-]+:\d+)$/,
} as const;

export type CallIdRule = keyof typeof ACCEPTED;

/**
 * A call's id as a provider accepts it: the id itself, if it can be. It depends on nothing else, so a call and its
 * result agree, and so do all the requests of a conversation. Nothing needs mapping back.
 */
export function wireCallId(callId: string, rule: CallIdRule): string {
  return ACCEPTED[rule].test(callId) ? callId : digest(callId);
}
