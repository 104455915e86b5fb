import type { Approval, ApprovalHandler, HostResult, JsonObject, Waiting } from "steadyloop";
import { AGENTS, ON_PURPOSE, withoutPath } from "./facts.js";
import type { Life } from "./life.js";

/** The person who answers pauses. They outlive crashes, never change their mind, and often click twice. */
export class Desk {
  /** As last seen, so perhaps out of date. */
  waiting: readonly Waiting[] = [];
  readonly #approvals = new Map<string, Approval>();
  readonly #results = new Map<string, HostResult>();

  answers(life: Life): { approvals: Record<string, Approval>; results: Record<string, HostResult> } {
    const approvals: Record<string, Approval> = {};
    const results: Record<string, HostResult> = {};
    // A crash may have lost a result before it was stored, and the run may end without asking again.
    const isDone = ({ kind, callId }: Waiting): boolean => kind === "result" && this.#results.has(callId);
    const chosen = this.waiting.filter((call) => life.world.calm || life.random.chance(0.8) || isDone(call));
    if (chosen.length > 0 && chosen.length < this.waiting.length) life.count("partial answer");
    for (const call of chosen) {
      if ((call.kind === "approval" ? this.#approvals : this.#results).has(call.callId)) life.count("doubled answer");
      if (call.kind === "approval") approvals[call.callId] = this.#decide(life, call, "resume");
      else results[call.callId] = this.#work(life, call);
    }
    if (life.random.chance(0.2)) {
      for (const [callId, approval] of this.#approvals) if (this.#isPast(callId)) approvals[callId] = approval;
      for (const [callId, result] of this.#results) if (this.#isPast(callId)) results[callId] = result;
    }
    return { approvals, results };
  }

  /** Told that a call was cancelled, they stop answering it. */
  forget(callId: string): void {
    this.waiting = this.waiting.filter((call) => call.callId !== callId);
    this.#approvals.delete(callId);
    this.#results.delete(callId);
  }

  handler(life: Life): ApprovalHandler<Life> {
    return async (call) => {
      life.record({ type: "asked", callId: withoutPath(call.callId) });
      life.moment();
      await life.dawdle(60_000, life.random.chance(0.5) ? call.signal : undefined);
      if (life.fault("onApproval throws", 0.03)) throw new Error(ON_PURPOSE);
      return life.random.chance(0.25) ? undefined : this.#decide(life, call, "onApproval");
    };
  }

  #isPast(callId: string): boolean {
    return this.waiting.every((call) => call.callId !== callId);
  }

  #decide(life: Life, { callId, name, input }: Waiting, way: "resume" | "onApproval"): Approval {
    const known = this.#approvals.get(callId);
    if (known !== undefined) return known;
    if (callId.includes("/")) life.count("sub-agent waits for an approval");
    const isEditable = life.hasTool(name) && !AGENTS.includes(name);
    if (isEditable && life.fault("edit is not valid", 0.04)) {
      life.record({ type: "bad_edit", callId });
      return { input: { ticket: "none" } };
    }
    const edit = { input: { ...(input as JsonObject), version: life.world.serial() } };
    const approval = life.random.pick<Approval>([true, true, true, edit, false, { deny: "Not today." }]);
    const edited = approval === edit;
    this.#approvals.set(callId, approval);
    life.count(edited ? "approved with an edit" : approval === true ? `approved by ${way}` : "denied");
    const approved = edited || approval === true;
    life.world.record({
      type: "verdict",
      callId: withoutPath(callId),
      input: edited ? edit.input : input,
      approved,
      edited,
    });
    return approval;
  }

  #work(life: Life, { callId, name }: Waiting): HostResult {
    const known = this.#results.get(callId);
    if (known) return known;
    const receipt = `<receipt ${life.world.serial()}>`;
    const result = life.random.chance(0.8) ? { output: receipt } : { error: receipt };
    this.#results.set(callId, result);
    life.count(name === "review" ? "background: host result" : "host result");
    life.world.record({ type: "supplied", callId, receipt });
    return result;
  }
}
