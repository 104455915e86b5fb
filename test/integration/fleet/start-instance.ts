import { fork } from "node:child_process";
import { once } from "node:events";
import type { HostEvent } from "steadyloop/host";

export interface Settings {
  readonly url: string;
  readonly schema: string;
  readonly effectsFile: string;
  readonly machine: string;
  readonly leaseMs: number;
  readonly sweepMs: number;
}

export interface Fault {
  readonly code: string | undefined;
  readonly message: string;
}

export interface Instance {
  /** Calls a method of its host. Rejects with the code `gone` if the process has died. */
  call(method: string, ...args: unknown[]): Promise<unknown>;
  /** Reads until `onEvent` returns true, and drops what was already on its way, as a lost connection does. */
  read(sessionId: string, after: string | undefined, onEvent: (event: HostEvent) => boolean): Promise<unknown>;
  kill(): Promise<void>;
}

interface Pending {
  resolve(value?: unknown): void;
  reject(fault: Fault): void;
  onEvent?: ((event: HostEvent) => boolean) | undefined;
}

type Report = { id: number; isReady?: true; fault?: Fault; event?: HostEvent; error?: Fault; value?: unknown };

const GONE: Fault = { code: "gone", message: "The instance has died." };

/** `onFault` gets what the host's `onError` does, and the code `exit` if the process ends by itself. */
export async function startInstance(settings: Settings, onFault: (fault: Fault) => void): Promise<Instance> {
  const child = fork(new URL("instance.mjs", import.meta.url), [JSON.stringify(settings)], { env: {}, execArgv: [] });
  const closed = once(child, "close");
  const pending = new Map<number, Pending>();
  let ids = 0;

  const request = (method: string, args: unknown[], onEvent?: Pending["onEvent"]): Promise<unknown> =>
    new Promise((resolve, reject) => {
      const id = ++ids;
      pending.set(id, { resolve, reject, onEvent });
      child.send({ id, method, args }, (error) => error && reject(GONE));
    });

  await new Promise<void>((resolve, reject) => {
    child.on("message", ({ id, isReady, fault, event, error, value }: Report) => {
      if (isReady) return resolve();
      if (fault) return onFault(fault);
      const caller = pending.get(id);
      if (!caller || (event && !caller.onEvent?.(event))) return;
      pending.delete(id);
      if (event) request("leave", [id]).catch(() => {});
      if (error) caller.reject(error);
      else caller.resolve(value);
    });
    child.on("close", (code) => {
      if (!child.killed) onFault({ code: "exit", message: `An instance exited with code ${code}.` });
      for (const caller of pending.values()) caller.reject(GONE);
      reject(new Error("The instance ended before it was ready."));
    });
  });

  return {
    call: (method, ...args) => request(method, args),
    read: (sessionId, after, onEvent) => request("read", after ? [sessionId, after] : [sessionId], onEvent),
    async kill() {
      child.kill("SIGKILL");
      await closed;
    },
  };
}
