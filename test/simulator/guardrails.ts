import { type Hooks, type Message, textOf } from "steadyloop";
import { HURRY, ON_PURPOSE, TABOO } from "./facts.js";
import type { Life } from "./life.js";

const isTaboo = ({ parts }: Message): boolean => JSON.stringify(parts).includes(TABOO);

/** They never pass the taboo word, and refuse it in another way each time. */
export function guardrailsOf(life: Life): Hooks {
  const { random } = life;
  const think = (signal: AbortSignal): Promise<void> => {
    life.moment();
    return life.dawdle(200, random.chance(0.5) ? signal : undefined);
  };
  // It quotes what it was given, as a parser's error does.
  const fail = (message: Message): never => {
    throw new Error(JSON.stringify(message.parts));
  };
  return {
    async beforeInput({ messages: [message], signal }) {
      await think(signal);
      const text = textOf((message as Message).parts);
      if (!text.includes(TABOO))
        return text.startsWith("Task") && life.fault("hook answers the input", 0.05) ? { reply: READY } : undefined;
      const way = random.pick(["input is rewritten", "input is blocked", "input check throws"] as const);
      life.count(way);
      if (way === "input is rewritten") return { messages: [{ role: "user", content: text.replace(TABOO, "") }] };
      return way === "input is blocked" ? { block: ON_PURPOSE } : fail(message as Message);
    },
    async beforeModel({ request: { system, tools }, signal }) {
      await think(signal);
      const blocks = life.fault("hook blocks the request", 0.015);
      const changes = !blocks && life.fault("hook changes the request", 0.15);
      life.record({ type: "request_hook", decision: blocks ? "block" : changes ? "change" : "allow" });
      if (blocks) return { block: ON_PURPOSE };
      return changes ? { system: system + HURRY, tools: tools.filter(({ name }) => name !== "read") } : undefined;
    },
    async afterModel({ message, signal }) {
      await think(signal);
      if (!isTaboo(message)) return undefined;
      const way = random.chance(0.6)
        ? "reply is retried"
        : random.pick(["reply is replaced", "reply is blocked", "reply check throws"] as const);
      life.count(way);
      if (way === "reply is retried") return { retry: ON_PURPOSE };
      if (way === "reply is replaced") return { reply: READY };
      return way === "reply is blocked" ? { block: ON_PURPOSE } : fail(message);
    },
  };
}

/** It fits a typed run too. */
const READY = '{"total":0}';
