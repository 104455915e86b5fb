// Role order is mended by putting a short message between two others. To merge them would rewrite a message that was
// already sent, and neither the cached bytes nor the server's prompt cache would match any more.
import type { Message } from "../../core/messages.js";
import type { Dialect } from "./dialect.js";
import type { Quirks } from "./quirks.js";
import { type WireMessage, wireMessages } from "./wire-messages.js";

const ASSISTANT_FILLER: WireMessage = { role: "assistant", content: "Noted." };
const USER_FILLER: WireMessage = { role: "user", content: "Continue." };

export function systemMessages(text: string, { quirks }: Dialect): WireMessage[] {
  if (text === "") return [];
  return quirks.has("noSystemRole")
    ? [{ role: "user", content: text }, ASSISTANT_FILLER]
    : [{ role: "system", content: text }];
}

/** A message on the wire, with what must come between it and the one before. */
export function messagesAfter(previous: Message | undefined, message: Message, dialect: Dialect): WireMessage[] {
  const { quirks } = dialect;
  const orderMatters = quirks.has("noUserAfterTool") || quirks.has("alternatingRoles");
  // Tool results that have media end in a user message.
  let before = orderMatters && previous ? wireMessages(previous, dialect).at(-1)?.role : previous?.role;
  const messages: WireMessage[] = [];
  for (const wire of wireMessages(message, dialect)) {
    const filler = fillerBetween(before, wire.role, quirks);
    if (filler) messages.push(filler);
    messages.push(wire);
    before = wire.role;
  }
  return messages;
}

/** What must follow the last message, for the model to have something to answer. */
export function closingMessages(last: Message | undefined, { quirks }: Dialect): WireMessage[] {
  return !last || (last.role === "assistant" && quirks.has("alternatingRoles")) ? [USER_FILLER] : [];
}

function fillerBetween(before: string | undefined, role: string, quirks: Quirks): WireMessage | undefined {
  // Many templates refuse a history that has no user message, or does not begin with one.
  if (before === undefined) return role === "assistant" ? USER_FILLER : undefined;
  if (before === "tool") return role === "user" && quirks.has("noUserAfterTool") ? ASSISTANT_FILLER : undefined;
  if (before !== role || !quirks.has("alternatingRoles")) return undefined;
  return role === "user" ? ASSISTANT_FILLER : USER_FILLER;
}
