import { existsSync } from "node:fs";
import type { JSONRPCMessage, ReadBuffer, Transport } from "@modelcontextprotocol/client";
import { ProcessGroup } from "../processes/process-group.js";
import { waitAtMost } from "../processes/waiting.js";
import type { McpStdioConfig } from "./config.js";
import type { Sdk } from "./sdk.js";

/** How long a server has to leave by itself once its input has ended. */
const EXIT_GRACE_MS = 500;
export const MAX_MESSAGE_BYTES = 64 * 2 ** 20;

/**
 * The official transport signals only the process that it started, so the real server behind `npx` or a script
 * survives it, and it misses an exit while a grandchild holds the pipes. This one owns a process group.
 */
export class GroupTransport implements Transport {
  onclose: Transport["onclose"];
  onerror: Transport["onerror"];
  onmessage: Transport["onmessage"];
  /** Why the connection ended, unless `close` ended it. */
  ending: string | undefined;
  readonly #sdk: Sdk;
  readonly #config: McpStdioConfig;
  readonly #onStderr: (text: string) => void;
  readonly #buffer: ReadBuffer;
  #group: ProcessGroup | undefined;
  #closing: Promise<void> | undefined;

  constructor(sdk: Sdk, config: McpStdioConfig, onStderr: (text: string) => void) {
    this.#sdk = sdk;
    this.#config = config;
    this.#onStderr = onStderr;
    this.#buffer = new sdk.ReadBuffer({ maxBufferSize: MAX_MESSAGE_BYTES });
  }

  async start(): Promise<void> {
    if (this.#closing) throw new Error("The connection is closed.");
    const { command, args = [], cwd } = this.#config;
    // Node would blame the command.
    if (cwd !== undefined && !existsSync(cwd)) throw new Error(`Its folder ${cwd} does not exist.`);
    const env = { ...this.#sdk.getDefaultEnvironment(), ...this.#config.env };
    this.#group = new ProcessGroup(command, args, { cwd, env, stdio: "pipe" });
    const { child, exited } = this.#group;
    // A broken pipe says less than the exit that follows it.
    child.stdin?.on("error", () => {});
    child.stdout?.on("data", (chunk: Buffer) => this.#receive(chunk));
    child.stderr?.setEncoding("utf8").on("data", this.#onStderr);
    exited.then(
      ({ code, signal }) => this.#fail(signal ? `It was ended by ${signal}.` : `It exited with code ${code}.`),
      ({ code, message }: NodeJS.ErrnoException) =>
        this.#fail(
          `Its command "${command}" ${code === "ENOENT" ? "was not found" : `could not be run (${message})`}.`,
        ),
    );
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (this.#closing) throw new Error("The connection is closed.");
    this.#group?.child.stdin?.write(this.#sdk.serializeMessage(message));
  }

  close(): Promise<void> {
    if (!this.#closing) {
      this.#closing = this.#stop();
      this.onclose?.();
    }
    return this.#closing;
  }

  async #stop(): Promise<void> {
    this.#group?.child.stdin?.end();
    await waitAtMost(EXIT_GRACE_MS, this.#group?.exited);
    await this.#group?.end();
  }

  #fail(ending: string): void {
    if (!this.#closing) this.ending = ending;
    void this.close();
  }

  #receive(chunk: Buffer): void {
    if (this.#closing) return;
    try {
      this.#buffer.append(chunk);
    } catch {
      this.#fail(`It sent a message of over ${MAX_MESSAGE_BYTES / 2 ** 20} MiB, and was stopped.`);
    }
    while (true) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        // Servers do log to standard output, and one stray line must not cost the rest.
        this.onerror?.(error as Error);
      }
    }
  }
}
