import type { Context } from "@temporalio/activity";
import { RunningJobs } from "../../loop/jobs.js";
import type { Loop } from "../../loop/loop.js";
import type { SliceStore } from "./slice-store.js";

/**
 * Temporal has one signal for every reason to stop an activity, and only the workflow's request may end the run. For the
 * others (shutdown, timeout, termination) the run stays open: a model request is dropped, since it can be made again,
 * while calls, in a batch or in the background, are left to finish, since their effects would be unknown. Returns the
 * function that stops watching.
 */
export function watchInterruption(activity: Context, loop: Loop, store: SliceStore): () => void {
  const signal = activity.cancellationSignal;
  let asking = false;
  const react = (): void => {
    if (!signal.aborted) return;
    if (activity.cancellationDetails?.cancelRequested) loop.cancel();
    else if (asking && RunningJobs.of(loop.machine).size === 0) {
      store.seal();
      loop.cancel();
    }
  };
  const stopListening = loop.on("*", ({ type, parentCallId }) => {
    if (parentCallId !== undefined) return;
    if (type === "response" || type === "turn_end") asking = false;
    if (type !== "turn_start") return;
    asking = true;
    react();
  });
  signal.addEventListener("abort", react);
  return () => {
    stopListening();
    signal.removeEventListener("abort", react);
  };
}
