import type { Checker } from "./checker.js";

/** No effect happens twice, a repeat carries its first key, and nothing that has a result is run again. */
export function noRepeats(): Checker {
  const keyByTicket = new Map<number, string>();
  const ticketByKey = new Map<string, number>();
  const ended = new Set<string>();
  return (fact, ledger) => {
    const event = fact.type === "event" && !ledger.broken ? fact.event : undefined;
    if (event?.type === "background_end" || (event?.type === "tool_end" && !event.background && !event.paused))
      ended.add(event.callId);
    if (fact.type === "request" && ledger.stored && !fact.forSummary && ledger.runIsAnswered)
      return "the model is asked again, and its final reply is durable";
    if (fact.type !== "execute") return undefined;
    const { callId, name, ticket, key, effect } = fact;
    if (ended.has(callId) || (ledger.settled.has(callId) && !ledger.running.has(callId)))
      return `${name} runs for ${callId}, which has a result`;
    if (effect === "none") return undefined;
    const firstKey = keyByTicket.get(ticket);
    if (firstKey !== undefined && effect === "once") return `${name} runs a second time for ${callId}`;
    if ((firstKey ?? key) !== key) return `${callId} is repeated with the key ${key}, and first had ${firstKey}`;
    if ((ticketByKey.get(key) ?? ticket) !== ticket) return `two calls share the key ${key}`;
    keyByTicket.set(ticket, key);
    ticketByKey.set(key, ticket);
    return undefined;
  };
}
