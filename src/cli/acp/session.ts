import type * as acp from "@agentclientprotocol/sdk";
import { type Approval, type ContentPart, type Run, readTranscript, textOf, type Waiting } from "../../index.js";
import { type Ending, endingOf } from "../drive/ending.js";
import type { Agent } from "../setup/agent.js";
import { grantText } from "../setup/grants.js";
import { store } from "../setup/state.js";
import { visible } from "../terminal/escapes.js";
import { partsOf } from "./content.js";
import type { Editor } from "./editor.js";
import { Thread } from "./thread.js";

const CONTINUE = { name: "continue", description: "Go on with the run that was left unfinished" };
const UNFINISHED = "The last run is unfinished. Send /continue to go on with it. Any other message cancels it.";

/** An open session in an editor: its prompts, one after another, and the questions that they raise. */
export class Session {
  readonly id: string;
  /** Resolves when the prompts so far have ended. */
  idle: Promise<void> = Promise.resolve();
  readonly #agent: Agent;
  readonly #editor: Editor;
  readonly #thread: Thread;
  /** An editor drops what it is told of a session before it has the id, so these wait for the first prompt. */
  #warnings: string[] | undefined;
  #cancel = new AbortController();
  #isAsking = false;

  /** `folder` is the project as the editor spells it, which may be through a link. */
  constructor(agent: Agent, editor: Editor, folder: string, warnings: readonly string[]) {
    this.id = agent.loop.session.id;
    this.#agent = agent;
    this.#editor = editor;
    this.#warnings = [...warnings];
    this.#thread = new Thread(agent.loop, editor, folder);
    agent.previewer = (call) => this.#thread.preview(call);
    agent.approver = (call) => this.#ask(call, call.signal);
  }

  warn(message: string): void {
    if (this.#warnings) this.#warnings.push(message);
    else this.#editor.notice(this.id, message);
  }

  /** Loading runs nothing and changes nothing: an open run is for the next prompt to continue or cancel. */
  async replay(): Promise<void> {
    await this.idle;
    this.#thread.replay((await readTranscript(store, this.id)).messages);
    if (!this.#agent.loop.machine.hasOpenRun) return;
    this.#offer([CONTINUE]);
    this.#editor.notice(this.id, UNFINISHED);
  }

  /** `request` aborts if the editor takes the request back, or goes away. */
  prompt(blocks: readonly acp.ContentBlock[], request: AbortSignal): Promise<acp.StopReason> {
    const dropped = new AbortController();
    request.addEventListener("abort", () => {
      // A question that is left unanswered pauses its run, so that it can be answered another day.
      if (!(this.#editor.hasGone && this.#isAsking)) dropped.abort();
    });
    const signal = AbortSignal.any([dropped.signal, this.#cancel.signal]);
    const answer = this.idle.then(() => this.#answer(blocks, signal));
    this.idle = answer.then(ignore, ignore);
    return answer;
  }

  /** Ends the prompt that is under way, and those that wait behind it. */
  cancel(): void {
    this.#cancel.abort();
    this.#cancel = new AbortController();
  }

  async #answer(blocks: readonly acp.ContentBlock[], signal: AbortSignal): Promise<acp.StopReason> {
    const parts = await partsOf(blocks, this.#thread.folder);
    if (signal.aborted || this.#editor.hasGone) return "cancelled";
    for (const warning of this.#warnings ?? []) this.#editor.notice(this.id, warning);
    this.#warnings = undefined;
    try {
      const ending = await endingOf(this.#start(parts, signal));
      return signal.aborted ? "cancelled" : this.#stopReasonOf(ending);
    } catch (error) {
      if (signal.aborted) return "cancelled";
      throw error;
    } finally {
      this.#isAsking = false;
      this.#thread.settle();
    }
  }

  async #start(parts: readonly ContentPart[], signal: AbortSignal): Promise<Run<unknown>> {
    const { loop, choices } = this.#agent;
    if (loop.machine.hasOpenRun) {
      this.#offer([]);
      if (textOf(parts).trim() === `/${CONTINUE.name}`) return loop.resume({ signal });
      await loop.finalize();
      this.#thread.settle();
    }
    return loop.run(parts, { maxTurns: choices.maxTurns, signal });
  }

  #stopReasonOf({ run, error }: Ending): acp.StopReason {
    if (error?.code === "cancelled" || run.status === "paused") return "cancelled";
    if (error?.code === "max_turns") return "max_turn_requests";
    if (error) throw error;
    if (run.finishReason === "length") return "max_tokens";
    if (run.finishReason !== "content_filter") return "end_turn";
    // To an editor, "refusal" means that the prompt is gone from the conversation. Work that was done must stay.
    const { loop } = this.#agent;
    const place = loop.conversation.findLastIndex(({ id }) => id === run.messages[0]?.id);
    if (run.turns === 1 && place >= 0) {
      loop.rewindHistoryTo(place);
      return "refusal";
    }
    this.warn("The model refused to go on.");
    return "end_turn";
  }

  async #ask(call: Waiting, signal: AbortSignal): Promise<Approval | undefined> {
    const { grants, loop } = this.#agent;
    const grant = grants.offerFor(call);
    const options: acp.PermissionOption[] = [
      option("allow_once", "Allow"),
      ...(grant ? [option("allow_always", `Always allow ${visible(grantText(grant))}`)] : []),
      option("reject_once", "Reject"),
    ];
    this.#isAsking = true;
    const outcome = await this.#editor
      .ask({ sessionId: this.id, toolCall: this.#thread.question(call), options }, signal)
      .catch((error: Error) => {
        if (!this.#editor.hasGone) throw new Error(`The editor could not ask about ${call.name}: ${error.message}`);
      });
    if (!outcome || signal.aborted) return undefined;
    this.#isAsking = false;
    if (outcome.outcome === "cancelled") return void loop.cancel();
    if (!grant || outcome.optionId !== "allow_always") return outcome.optionId === "allow_once";
    await grants.add(grant).catch((error: Error) => this.warn(`It is allowed only this once. ${error.message}`));
    return true;
  }

  #offer(availableCommands: acp.AvailableCommand[]): void {
    this.#editor.update(this.id, { sessionUpdate: "available_commands_update", availableCommands });
  }
}

function option(kind: acp.PermissionOptionKind, name: string): acp.PermissionOption {
  return { optionId: kind, kind, name };
}

function ignore(): void {}
