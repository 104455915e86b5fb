import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ProviderError, tool } from "steadyloop";
import { nextMove } from "./script.mjs";

export const WARM_UP = 1_000;
export const ROUNDS = 10_000;
export const RETRY = { maxRetries: 1, baseDelayMs: 0 };

const never = () => new Promise(() => {});

export const tools = [
  tool({ name: "scribble", execute: (_, { tempDir }) => writeFileSync(join(tempDir, "notes"), "x") }),
  tool({ name: "look", readOnly: true, execute: () => "Nothing new." }),
  tool({ name: "guarded", needsApproval: true, execute: () => "Allowed." }),
  tool({ name: "hang", execute: never }),
];

/** Unlike `scriptedClient`, it keeps no request. */
export const inProcessClient = {
  model: "in-process",
  async generate({ messages }, { onDelta }) {
    const move = nextMove(messages);
    if (move === "refuse") throw new ProviderError("bad_request", "Refused.");
    if (move === "crash") throw new ProviderError("server", "Crashed.");
    if (move !== "answer" && move !== "stall") {
      return { parts: [{ type: "tool_call", name: move, input: {} }], finishReason: "tool_calls" };
    }
    onDelta?.({ type: "text", text: "Done." });
    return move === "stall" ? never() : { parts: [{ type: "text", text: "Done." }], finishReason: "stop" };
  },
};

const KINDS = Object.entries({
  plain: (loop, signal) => loop.run("do:answer", { signal }),
  tool: (loop, signal) => loop.run("do:scribble", { signal }),
  async streamed(loop, signal) {
    const stream = loop.stream("do:look", { signal });
    for await (const _ of stream);
    return stream.result;
  },
  async left(loop, signal) {
    const stream = loop.stream("do:stall", { signal });
    for await (const { type } of stream) if (type === "text_delta") break;
    return stream.result;
  },
  cancelled(loop, signal) {
    const stop = loop.on("tool_start", () => setImmediate(() => loop.cancel()));
    return loop.run("do:hang", { signal }).finally(stop);
  },
  refused: (loop, signal) => loop.run("do:refuse", { signal }),
  retried: (loop, signal) => loop.run("do:crash", { signal }),
  async resumed(loop, signal) {
    const { waiting } = await loop.run("do:guarded", { signal });
    return loop.resume({ signal, approvals: { [waiting[0].callId]: true } });
  },
});

/** Makes the round's kind of run, and counts how it ended. There are eight kinds, so an odd period meets them all. */
export async function playRound(round, loop, signal, endings) {
  const [kind, play] = KINDS[round % KINDS.length];
  const ending = await play(loop, signal).then(
    ({ status }) => status,
    (error) => error.code ?? String(error),
  );
  endings[`${kind}: ${ending}`] = (endings[`${kind}: ${ending}`] ?? 0) + 1;
}

export const isOverHttp = (round) => round % 11 === 0;
