import { freeId } from "../core/ids.js";
import {
  interruptedResult,
  type Message,
  type MessageInput,
  type Part,
  resultPart,
  resultsOf,
  type ToolCallPart,
} from "../core/messages.js";
import { isBlank, toMessage } from "./input.js";

/** Makes an earlier conversation valid, and reports each change that a reader of it would notice. */
export function mendHistory(
  inputs: readonly MessageInput[],
  newId: () => string,
  warn: (text: string) => void,
): Message[] {
  const messages = inputs.map((input, index) => toMessage(input, `options.messages[${index}]`, newId));
  const taken = new Set<string>();
  const claim = (id: string): string => {
    const free = freeId(id, (candidate) => taken.has(candidate));
    taken.add(free);
    return free;
  };
  const mended: Message[] = [];
  for (const { head, answers } of groupByTurn(messages)) {
    const unclaimed = answers.flatMap(resultsOf);
    const results: Part[] = [];
    const answer = (call: ToolCallPart): ToolCallPart => {
      const own = { ...call, callId: claim(call.callId) };
      if (own.callId !== call.callId)
        warn(`The call id "${call.callId}" was used twice, so one is now "${own.callId}".`);
      const place = unclaimed.findIndex((result) => result.callId === call.callId);
      const [result] = place < 0 ? [] : unclaimed.splice(place, 1);
      if (!result) warn(`The call "${call.callId}" to ${call.name} had no result, and is answered as interrupted.`);
      results.push(result ? { ...result, callId: own.callId } : resultPart(own, interruptedResult(false)));
      return own;
    };
    if (head && isBlank(head)) warn(`An empty ${head.role} message was dropped.`);
    else if (head) {
      const id = claim(head.id);
      mended.push({ ...head, id, parts: head.parts.map((part) => (part.type === "tool_call" ? answer(part) : part)) });
    }
    if (results.length > 0)
      mended.push({ ...answers[0], id: claim(answers[0]?.id ?? newId()), role: "tool", parts: results });
    for (const { callId } of unclaimed) warn(`The result for "${callId}" followed no such call, and was dropped.`);
  }
  return mended;
}

/** Each message that is not a tool's, with the tool messages right after it. */
function groupByTurn(messages: readonly Message[]): { head?: Message; answers: Message[] }[] {
  const groups: { head?: Message; answers: Message[] }[] = [{ answers: [] }];
  for (const message of messages) {
    if (message.role === "tool") groups.at(-1)?.answers.push(message);
    else groups.push({ head: message, answers: [] });
  }
  return groups;
}
