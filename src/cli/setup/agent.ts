import { randomBytes } from "node:crypto";
import { type ApprovalHandler, BareLoop, type Loop } from "../../index.js";
import { oneLine } from "../terminal/escapes.js";
import { stderr } from "../terminal/output.js";
import type { Display } from "../view/display.js";
import { budgetOf } from "./choices.js";
import { systemPrompt } from "./instructions.js";
import { connect } from "./model.js";
import { forget, type Setup, saveSetup, store } from "./state.js";
import { openTools } from "./tools.js";

/** An open session, in the hands of one way of showing it. */
export interface Agent extends Setup {
  readonly loop: Loop;
  /** Who answers for calls that need approval. With nobody, they pause the run. */
  approver?: ApprovalHandler;
  /** Where the warnings of MCP servers go. Default: standard error. */
  display?: Display;
}

interface Opening extends Setup {
  /** Default: a new session. */
  readonly sessionId?: string;
  readonly yes: boolean;
}

/** Opens a session, lends it to `use`, and closes it and its servers however that ends. */
export async function withAgent<T>(opening: Opening, use: (agent: Agent) => Promise<T>): Promise<T> {
  // Short enough to type, and safe in any shell.
  const { project, choices, yes, sessionId = randomBytes(5).toString("hex") } = opening;
  const client = await connect(choices);
  let agent: Agent | undefined;
  const warn = (message: string): void => {
    const line = stderr.paint("yellow", `! ${oneLine(message, 400)}`);
    if (agent?.display) agent.display.print(line);
    else stderr.line(line);
  };
  const system = await systemPrompt(project, warn);
  const tools = await openTools(project, choices.mcp, warn);
  try {
    const loop = await BareLoop.open({
      client,
      system,
      store,
      sessionId,
      tools: tools.registry,
      managers: { budget: budgetOf(choices, client.model) },
      onApproval: (call) => yes || agent?.approver?.(call),
    });
    agent = { loop, project, choices };
    try {
      await saveSetup(sessionId, agent);
      return await use(agent);
    } finally {
      await loop.close();
      if (loop.session.runs.length === 0) await forget(sessionId);
    }
  } finally {
    await tools.close();
  }
}
