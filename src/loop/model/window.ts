import { messageOf } from "../../core/errors.js";
import type { ModelClient } from "../../core/model.js";
import type { Runtime } from "../driver.js";

const PROBE_TIMEOUT_MS = 5_000;

/** Settles the window for this client. The probe fails soft: only a cancel gets out of here. */
export async function resolveWindow(runtime: Runtime, client: ModelClient): Promise<void> {
  const asks = client.contextWindow && runtime.managers.context.ownWindow === undefined && runtime.declaredWindow !== 0;
  runtime.useModel(client, asks ? await probe(runtime, client) : undefined);
}

async function probe({ cancellation, clock, events }: Runtime, client: ModelClient): Promise<number | undefined> {
  const error = (): Error => new Error(`There was no answer within ${PROBE_TIMEOUT_MS} ms.`);
  try {
    const window = await cancellation.within({ clock, timeoutMs: PROBE_TIMEOUT_MS, error }, ({ signal }) =>
      client.contextWindow?.({ signal }),
    );
    return Number.isInteger(window) && (window as number) > 0 ? window : undefined;
  } catch (cause) {
    cancellation.throwIfCancelled();
    events.warn(
      "probe_failed",
      `The window of "${client.model}" could not be probed, so the declared one holds: ${messageOf(cause)}`,
    );
    return undefined;
  }
}
