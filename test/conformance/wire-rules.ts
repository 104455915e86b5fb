// What each API's documentation demands of a request body, written without a look at how the clients meet it.

// biome-ignore lint/suspicious/noExplicitAny: a body of the wrong shape throws, and that counts as a broken rule
type Json = any;

const NAME = /^[\w-]{1,64}$/;
const BASE64 = /^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;

const ROUTES: readonly (readonly [RegExp, (body: Json, url: string) => void])[] = [
  [/\/chat\/completions$/, chatCompletions],
  [/\/messages$/, anthropicMessages],
  [/\/api\/chat$/, ollamaChat],
  [/\/responses$/, responses],
  [/:(streamG|g)enerateContent/, gemini],
];

/** Whether the address is one that asks a model, and not a probe. */
export function asksModel(url: string): boolean {
  return ROUTES.some(([route]) => route.test(url));
}

/** The first rule that a request breaks. */
export function brokenRule(url: string, body: RequestInit["body"]): string | undefined {
  try {
    const text = typeof body === "string" ? body : new TextDecoder("utf-8", { fatal: true }).decode(body as Uint8Array);
    const parsed = JSON.parse(text, (key, value) => {
      demand(key.isWellFormed() && (typeof value !== "string" || value.isWellFormed()), "text has no lone surrogate");
      return value;
    });
    ROUTES.find(([route]) => route.test(url))?.[1](parsed, url);
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

function demand(holds: unknown, rule: string): void {
  if (!holds) throw new Error(`broken rule: ${rule}`);
}

function isObject(value: unknown): boolean {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function hasWords(value: unknown): boolean {
  return typeof value === "string" && value.trim() !== "";
}

/** Follows calls and their results through a history. */
class Ledger {
  readonly #used = new Set<string>();
  readonly #open = new Set<string>();
  readonly #idRule: RegExp;

  constructor(idRule: RegExp) {
    this.#idRule = idRule;
  }

  call(id: Json, name: Json, input: unknown): void {
    demand(typeof id === "string" && this.#idRule.test(id), `a call id matches ${this.#idRule}`);
    demand(!this.#used.has(id), "call ids are unique");
    demand(typeof name === "string" && NAME.test(name), `a tool name matches ${NAME}`);
    demand(isObject(input), "arguments are an object");
    this.#used.add(id);
    this.#open.add(id);
  }

  result(id: string): void {
    demand(this.#open.delete(id), "a result answers an open call");
  }

  settle(): void {
    demand(this.#open.size === 0, "every call is answered before anything else is said");
  }
}

function chatCompletions({ model, messages, tools, tool_choice: choice, stream, stream_options: options }: Json): void {
  const isMistral = /mistral/.test(model);
  const ledger = new Ledger(isMistral ? /^[a-zA-Z0-9]{9}$/ : /^.{1,64}$/);
  demand(tools === undefined ? choice === undefined : tools.length > 0, "tools are not empty, and a choice has tools");
  demand(stream || !options, "stream_options come only with a stream");
  for (const tool of tools ?? []) demand(NAME.test(tool.function.name), `a tool name matches ${NAME}`);
  for (const [index, { role, content, tool_calls: calls, tool_call_id: answered }] of messages.entries()) {
    demand(["user", "assistant", "tool"].includes(role) || (role === "system" && index === 0), "the role is known");
    demand(calls ? calls.length > 0 : content?.length > 0, "a message has content or calls");
    demand(!(isMistral && role === "user" && messages[index - 1]?.role === "tool"), "no user follows a tool");
    for (const part of Array.isArray(content) ? content : []) {
      demand(role === "user" || part.type === "text" || part.type === "thinking", "only the user sends media");
      if (part.type === "image_url") demand(/^(https?:|data:image\/)/.test(part.image_url.url), "an image has a URL");
    }
    if (role === "tool") ledger.result(answered);
    else ledger.settle();
    for (const call of calls ?? []) ledger.call(call.id, call.function.name, JSON.parse(call.function.arguments));
  }
  ledger.settle();
}

function anthropicMessages(body: Json): void {
  const { model, messages, tools = [], system = [], thinking, max_tokens: maxTokens } = body;
  const ledger = new Ledger(/^[\w-]+$/);
  const blocks = messages.flatMap((message: Json) => message.content);
  demand(Number.isInteger(maxTokens) && maxTokens > 0, "max_tokens is given");
  const isPaused = messages.at(-1).role === "assistant" && messages.at(-1).content.some(isServerBlock);
  demand(messages[0].role === "user" && (isPaused || messages.at(-1).role === "user"), "the user begins and ends");
  for (const [index, { type, tool_use_id: id }] of blocks.entries()) {
    const follows = () => blocks.slice(0, index).some((one: Json) => isServerBlock(one) && one.id === id);
    demand(!type.endsWith("_tool_result") || follows(), "a server's result follows its call");
  }
  demand([...tools, ...system, ...blocks].filter((one) => one.cache_control).length <= 4, "at most 4 cache markers");
  for (const { name, input_schema: schema } of tools) {
    demand(NAME.test(name) && schema.type === "object" && !schema.anyOf, "a tool has a plain name and takes an object");
  }
  for (const { role, content } of messages) {
    demand(content.length > 0, "a message has content");
    if (role === "assistant") ledger.settle();
    for (const block of content) {
      anthropicBlock(block, role, /claude/.test(model));
      if (block.type === "tool_result") ledger.result(block.tool_use_id);
      else if (block.type === "tool_use") ledger.call(block.id, block.name, block.input);
      else if (role === "user") ledger.settle();
    }
    if (role === "user") ledger.settle();
    else demand(!/thinking/.test(content.at(-1).type), "a reply does not end with thinking");
  }
  if (thinking?.type !== "enabled") return;
  const hasResult = (message: Json) => message.content.some((block: Json) => block.type === "tool_result");
  const opener = messages[messages.findLastIndex((one: Json) => one.role === "user" && !hasResult(one)) + 1];
  demand(opener?.role !== "assistant" || /thinking/.test(opener.content[0].type), "a tool turn opens with thinking");
}

function isServerBlock({ type }: Json): boolean {
  return /^(server|mcp)_tool_use$|^compaction$/.test(type);
}

function anthropicBlock(block: Json, role: string, signs: boolean): void {
  const allowed =
    role === "user"
      ? /^(text|image|document|tool_result)$/
      : /^(text|compaction|(server_|mcp_)?tool_use|\w+_tool_result|(redacted_)?thinking)$/;
  demand(allowed.test(block.type), `the ${role} may send a ${block.type} block`);
  if (block.type === "text") demand(hasWords(block.text), "text is not blank");
  if (/thinking/.test(block.type)) demand(!block.cache_control, "thinking has no cache marker");
  if (block.type === "thinking") demand(typeof block.thinking === "string" && (!signs || block.signature), "signed");
  if (block.type === "image" && block.source.type === "base64") {
    demand(/^image\/(png|jpeg|gif|webp)$/.test(block.source.media_type) && BASE64.test(block.source.data), "an image");
  }
  if (block.type !== "tool_result") return;
  demand(!block.is_error || block.content?.length > 0, "a failed result is not empty");
  for (const inner of Array.isArray(block.content) ? block.content : []) anthropicBlock(inner, role, signs);
}

function ollamaChat({ messages, truncate }: Json): void {
  const ledger = new Ledger(/./);
  demand(truncate === false, "the server may not cut the prompt");
  for (const { role, content, thinking = "", images = [], tool_calls: calls = [], tool_call_id: id } of messages) {
    demand(["system", "user", "assistant", "tool"].includes(role), "the role is known");
    demand(typeof content === "string" && typeof thinking === "string", "content and thinking are strings");
    for (const image of images) demand(BASE64.test(image), "an image is bare base64");
    if (role === "tool") ledger.result(id);
    else ledger.settle();
    for (const call of calls) ledger.call(call.id, call.function.name, call.function.arguments);
  }
  ledger.settle();
}

function responses({ input, store, tools, tool_choice: choice }: Json): void {
  const ledger = new Ledger(/^.{1,64}$/);
  demand(input.length > 0, "there is input");
  demand(tools === undefined ? choice === undefined : tools.length > 0, "tools are not empty, and a choice has tools");
  for (const { type, name } of tools ?? [])
    demand(type !== "function" || NAME.test(name), `a tool name matches ${NAME}`);
  for (const [index, item] of input.entries()) {
    demand(hasWords(item.type ?? item.role), "an item has a type or a role");
    demand(item.id === undefined || typeof item.id === "string", "an id is a string");
    demand(store !== false || item.type !== "item_reference", "nothing refers to what is not stored");
    if (item.type === "function_call") ledger.call(item.call_id, item.name, JSON.parse(item.arguments));
    else if (item.type === "function_call_output") ledger.result(item.call_id);
    else if (item.type === "reasoning") {
      const next = input[index + 1];
      demand(item.encrypted_content || item.content || (store !== false && item.id), "reasoning is whole, or stored");
      demand(Array.isArray(item.summary), "reasoning has a summary");
      demand(next && next.role !== "user" && next.type !== "function_call_output", "reasoning leads to something");
    } else if (item.role) {
      if (item.role === "user") ledger.settle();
      demand(item.content.length > 0, "a message has content");
      const allowed = item.role === "assistant" ? /^(output_text|refusal)$/ : /^input_(text|image|file)$/;
      for (const { type } of Array.isArray(item.content) ? item.content : [])
        demand(allowed.test(type), "a part fits its role");
    }
  }
  ledger.settle();
}

function gemini({ contents }: Json, url: string): void {
  const named = (turn: Json, kind: string) => (turn?.parts ?? []).flatMap((part: Json) => part[kind]?.name ?? []);
  const lastAsked = contents.findLastIndex((one: Json) => one.role === "user" && !named(one, "functionResponse")[0]);
  demand(contents[0].role === "user" && contents.at(-1).role === "user", "the user begins and ends");
  for (const [index, turn] of contents.entries()) {
    const calls = named(turn, "functionCall");
    demand(turn.parts.length > 0, "a turn has parts");
    demand(`${calls}` === `${named(contents[index + 1], "functionResponse")}`, "each call has a response, in order");
    if (calls.length === 0 || index < lastAsked || !url.includes("gemini-3")) continue;
    demand(turn.parts.find((part: Json) => part.functionCall).thoughtSignature, "a call of this turn is signed");
  }
}
