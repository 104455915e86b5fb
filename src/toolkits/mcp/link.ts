import type { Transport } from "@modelcontextprotocol/client";

/** One connection to a server, for one session. */
export interface Link {
  readonly transport: Transport;
  /** Sentences that tell a person why the connection failed, given the error that the client saw. */
  explain(error: unknown): string;
  /** Fails what is pending, and resolves when nothing is left running. Never rejects. */
  close(): Promise<void>;
}
