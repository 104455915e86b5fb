// A host behind the handler, and real AG-UI clients of it. Each of their runs passes the client's own verifier.
import { type BaseEvent, HttpAgent, type Message, type RunAgentInput, type RunAgentParameters } from "@ag-ui/client";
import { type GenerateOptions, type LoopOptions, type ModelClient, memoryStore, type SessionStore } from "steadyloop";
import { type AgUiHandlerOptions, agUiHandler } from "steadyloop/ag-ui";
import { createHost, type HostOptions } from "steadyloop/host";
import { type ScriptedReplier, type ScriptedReply, scriptedClient } from "steadyloop/testing";
import { expect, onTestFinished, vi } from "vitest";

export const ADDRESS = "http://127.0.0.1/agent";

interface SiteOptions extends Partial<AgUiHandlerOptions> {
  readonly loop?: Omit<LoopOptions, "client">;
  readonly store?: SessionStore;
  readonly host?: Partial<HostOptions>;
}

/** As in the manual. */
export class Page extends HttpAgent {
  protected override connect(input: RunAgentInput) {
    return this.run({ ...input, messages: [] });
  }

  say(content: Message["content"], parameters?: RunAgentParameters): Promise<BaseEvent[]> {
    this.addMessage({ id: crypto.randomUUID(), role: "user", content } as Message);
    return this.go(parameters);
  }

  async go(parameters?: RunAgentParameters): Promise<BaseEvent[]> {
    const events: BaseEvent[] = [];
    await this.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
    return events;
  }

  async load(): Promise<BaseEvent[]> {
    const events: BaseEvent[] = [];
    await this.connectAgent({}, { onEvent: ({ event }) => void events.push(event) });
    return events;
  }

  answer(...payloads: object[]): Promise<BaseEvent[]> {
    return this.go({
      resume: payloads.map((payload, index) => ({
        interruptId: this.pendingInterrupts[index]?.id as string,
        status: "resolved",
        payload,
      })),
    });
  }

  /** One line for each message. */
  get lines(): string[] {
    return this.messages.map((message) => {
      const calls = message.role === "assistant" ? (message.toolCalls ?? []) : [];
      const called = calls.map((call) => `${call.function.name}(${call.function.arguments})`);
      return [`${message.role}:`, message.content || [], called].flat().join(" ");
    });
  }

  async shows(line: string): Promise<void> {
    await vi.waitFor(() => expect(this.lines).toContain(line), { interval: 1, timeout: 20_000 });
  }
}

export function makeSite(replies: readonly (ScriptedReply | ScriptedReplier)[], options: SiteOptions = {}) {
  const { loop, store = memoryStore(), host: hostOptions, ...handlerOptions } = options;
  const model = scriptedClient(replies);
  // The scripted client streams a whole reply once it is decided, and a slow one has said its start already.
  const client: ModelClient = {
    model: model.model,
    generate: (request, given) =>
      model.generate(
        request,
        typeof replies[model.requests.length] === "function"
          ? ({ ...given, onDelta: undefined, stream: given?.onDelta } as GenerateOptions)
          : given,
      ),
  };
  const errors: unknown[] = [];
  const onError = (error: unknown) => void errors.push(error);
  const host = createHost({ store, setup: () => ({ client, ...loop }), onError, ...hostOptions });
  const handler = agUiHandler(host, { authorize: () => true, onError, ...handlerOptions });
  // The client only warns of a field or an event that the protocol does not have.
  const warn = vi.spyOn(console, "warn");
  onTestFinished(async () => {
    const warnings = [...warn.mock.calls];
    warn.mockRestore();
    await host.close();
    expect(warnings).toEqual([]);
  });
  const page = (threadId = "t") =>
    new Page({ url: ADDRESS, threadId, fetch: (url, init) => handler(new Request(url, init)) });
  return {
    host,
    store,
    client,
    model,
    errors,
    handler,
    page,
    stop: () => handler(new Request(`${ADDRESS}?threadId=t`, { method: "DELETE" })),
    post: (body: object, headers: Record<string, string> = {}) =>
      handler(
        new Request(ADDRESS, {
          method: "POST",
          headers: { "content-type": "application/json", ...headers },
          body: JSON.stringify({ threadId: "t", runId: "r", messages: [], ...body }),
        }),
      ),
    /** What a page that is opened now shows. */
    async reloaded(): Promise<Page> {
      const fresh = page();
      await fresh.load();
      return fresh;
    },
  };
}

/** A reply that streams its start, and then waits until the test lets it end. */
export function slowReply(start: { readonly reasoning?: string; readonly text?: string }) {
  let finish: (reply: ScriptedReply) => void = () => undefined;
  const ending = new Promise<ScriptedReply>((resolve) => (finish = resolve));
  const reply: ScriptedReplier = (_, options) => {
    const { stream } = options as { stream?: GenerateOptions["onDelta"] };
    if (start.reasoning) stream?.({ type: "reasoning", text: start.reasoning });
    if (start.text) stream?.({ type: "text", text: start.text });
    return ending;
  };
  return { reply, finish };
}

/** The types, with each repeat left out. */
export function typesOf(events: readonly BaseEvent[]): string[] {
  return events.map(({ type }) => type).filter((type, index, all) => type !== all[index - 1]);
}
