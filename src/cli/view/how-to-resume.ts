import type { Waiting } from "../../index.js";
import { visible } from "../terminal/escapes.js";
import type { Paint } from "../terminal/output.js";
import { approvalText } from "./approval.js";
import { counted } from "./numbers.js";

/** A model chooses the ids of its calls, and the user pastes them into a shell. */
function shellWord(word: string): string {
  return /^[\w.:-]+$/.test(word) ? word : `'${visible(word).replaceAll("'", "'\\''")}'`;
}

export function resumeCommand(sessionId: string): string {
  return `steadyloop resume ${shellWord(sessionId)}`;
}

/** What each waiting call would do, and the commands that answer them. */
export async function pauseText(
  sessionId: string,
  waiting: readonly Waiting[],
  project: string,
  paint: Paint,
): Promise<string> {
  const blocks: string[] = [];
  for (const call of waiting) {
    const label = waiting.length > 1 ? `${shellWord(call.callId)}\n` : "";
    blocks.push(label + (await approvalText(call, project, paint)));
  }
  const answering = (flag: string): string => {
    const answers = waiting.map(({ callId }) => `${flag}${callId.startsWith("-") ? "=" : " "}${shellWord(callId)}`);
    return `  ${resumeCommand(sessionId)} ${answers.join(" ")}`;
  };
  const summary = `Paused for approval of ${counted(waiting.length, "call")}. To go on, run one of:`;
  return [...blocks, `${summary}\n${answering("--approve")}\n${answering("--deny")}`].join("\n\n");
}
