// The workflow's checks of what clients send. They cannot use core/shape.ts, which would enter the workflow bundle.

import { ApplicationFailure } from "@temporalio/workflow";
import type { Answers } from "../../agent/answers.js";
import type { ErrorCode } from "../../core/errors.js";
import type { AgentRequest, WaitingCall } from "./protocol.js";

/** Half of Temporal's limit, which leaves room for the status that travels beside it. */
const MAX_HELD_BYTES = 1_000_000;
/** Well within what a journal takes, also of a sub-agent's sub-agent. */
const MAX_EDIT_DEPTH = 64;

/** Any other kind of error would fail only the workflow task, which Temporal retries for ever. */
export function refuse(message: string, code: ErrorCode = "invalid_input"): never {
  throw ApplicationFailure.nonRetryable(message, code);
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function checkKeys(value: unknown, name: string, known: readonly string[]): void {
  if (!isRecord(value)) refuse(`${name} must be an object with ${known.join(", ")}.`);
  const stranger = Object.keys(value).find((key) => !known.includes(key));
  if (stranger !== undefined) refuse(`${name} has "${stranger}", which is none of ${known.join(", ")}.`);
}

/** The loop checks `sessionId` and `input`, in the first slice. */
export function checkRequest(request: AgentRequest): void {
  checkKeys(request, "The workflow's argument", ["sessionId", "input", "data", "heartbeatTimeoutMs"]);
  const { heartbeatTimeoutMs: timeout } = request;
  if (timeout !== undefined && !(Number.isInteger(timeout) && timeout > 0))
    refuse("heartbeatTimeoutMs must be a whole number above 0.");
  checkSize(request);
}

export function checkSize(held: unknown): void {
  const bytes = new TextEncoder().encode(JSON.stringify(held)).length;
  if (bytes <= MAX_HELD_BYTES) return;
  refuse(
    `The workflow would hold ${bytes} bytes of input, data, steering and answers, and its limit is ${MAX_HELD_BYTES}. ` +
      "Send less, or a reference that a tool can read.",
  );
}

export function checkSteering(text: unknown): void {
  if (typeof text !== "string" || !/\S/.test(text)) refuse("Steering must be a string that is not blank.");
}

/** A bad answer must be turned away here, while its sender is listening. In a slice it would fail the workflow. */
export function checkAnswers(answers: Answers, waiting: readonly WaitingCall[]): void {
  checkKeys(answers, "The answer", ["approvals", "results"]);
  const { approvals = {}, results = {} } = answers;
  if (!isRecord(approvals) || !isRecord(results)) refuse("approvals and results must be objects, keyed by call id.");
  const expectWaiting = (kind: WaitingCall["kind"], callId: string): void => {
    if (waiting.some((call) => call.kind === kind && call.callId === callId)) return;
    refuse(`No call "${callId}" is waiting for its ${kind}. It may be answered already: see the status's \`waiting\`.`);
  };
  for (const [callId, approval] of Object.entries(approvals)) {
    expectWaiting("approval", callId);
    const edit = soleField(approval, "input");
    if (typeof approval !== "boolean" && typeof soleField(approval, "deny") !== "string" && !isRecord(edit))
      refuse(`The approval of "${callId}" must be true, false or an object: { deny: reason } or { input }.`);
    if (nestsDeeperThan(edit, MAX_EDIT_DEPTH))
      refuse(`The new input of "${callId}" nests more than ${MAX_EDIT_DEPTH} deep.`);
  }
  for (const [callId, result] of Object.entries(results)) {
    expectWaiting("result", callId);
    if (soleField(result, "output") === undefined && typeof soleField(result, "error") !== "string")
      refuse(`The result of "${callId}" must be either { output } or { error: message }.`);
  }
}

function soleField(value: unknown, key: string): unknown {
  return isRecord(value) && Object.keys(value).length === 1 ? value[key] : undefined;
}

function nestsDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((item) => nestsDeeperThan(item, depth - 1));
}
