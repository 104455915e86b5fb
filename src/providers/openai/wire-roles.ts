// Role order is mended by putting a short message between two others. To merge them would rewrite a message that was
// already sent, and neither the cached bytes nor the server's prompt cache would match any more.
import { type Message, type Role, textPart } from "../../core/messages.js";
import type { Quirks } from "./quirks.js";
import type { WireItem } from "./wire-format.js";

type ItemsOf = (message: Message) => WireItem[];

const ASSISTANT_FILLER = wireOnly("assistant", "Noted.");
const USER_FILLER = wireOnly("user", "Continue.");

/** A message that is in a request, and in no history. */
export function wireOnly(role: Role, text: string): Message {
  return { id: "wire", role, parts: [textPart(text)] };
}

export function systemItems(text: string, itemsOf: ItemsOf, quirks: Quirks): WireItem[] {
  if (text === "") return [];
  return quirks.has("noSystemRole")
    ? [wireOnly("user", text), ASSISTANT_FILLER].flatMap(itemsOf)
    : [{ role: "system", content: text }];
}

/** A message on the wire, with what must come between it and the one before. */
export function itemsAfter(
  previous: Message | undefined,
  message: Message,
  itemsOf: ItemsOf,
  quirks: Quirks,
): WireItem[] {
  const orderMatters = quirks.has("noUserAfterTool") || quirks.has("alternatingRoles");
  // Tool results that have media may end in a user message.
  const endsInUser = orderMatters && previous?.role === "tool" && itemsOf(previous).at(-1)?.role === "user";
  const filler = fillerBetween(endsInUser ? "user" : previous?.role, message.role, quirks);
  const items = itemsOf(message);
  if (message.role === "tool" && items.at(-1)?.role === "user" && quirks.has("noUserAfterTool")) {
    items.splice(-1, 0, ...itemsOf(ASSISTANT_FILLER));
  }
  return filler ? [...itemsOf(filler), ...items] : items;
}

/** What must follow the last message, for the model to have something to answer. */
export function closingMessage(last: Message | undefined, quirks: Quirks): Message | undefined {
  return !last || (last.role === "assistant" && needsUserAfterReply(quirks)) ? USER_FILLER : undefined;
}

/** The message that closed one request stays between the two replies in the next. */
function needsUserAfterReply(quirks: Quirks): boolean {
  return quirks.has("alternatingRoles") || quirks.has("noPrefill");
}

function fillerBetween(before: string | undefined, role: string, quirks: Quirks): Message | undefined {
  // Many templates refuse a history that has no user message, or does not begin with one.
  if (before === undefined) return role === "assistant" ? USER_FILLER : undefined;
  if (before === "tool") return role === "user" && quirks.has("noUserAfterTool") ? ASSISTANT_FILLER : undefined;
  if (before !== role) return undefined;
  if (role === "user") return quirks.has("alternatingRoles") ? ASSISTANT_FILLER : undefined;
  return needsUserAfterReply(quirks) ? USER_FILLER : undefined;
}
