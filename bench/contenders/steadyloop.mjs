import { BareLoop, tool } from "../../dist/index.js";
import { openai } from "../../dist/providers/openai/index.js";
import { API_KEY, MODEL, SYSTEM, TOOL, USAGE } from "../script.mjs";
import { toolSchema } from "./tool-schema.mjs";

/**
 * @param {import("../contenders.mjs").Task} task
 * @param {(options: object) => BareLoop | Promise<BareLoop>} open
 * @returns {import("../contenders.mjs").Session}
 */
export function setUp({ baseURL, reply, execute, maxTurns }, open = (options) => new BareLoop(options)) {
  const client = reply ? modelInProcess(reply) : openai({ model: MODEL, baseURL, apiKey: API_KEY });
  const tools = [tool({ ...TOOL, input: toolSchema, execute })];
  return async (prompt, onText) => {
    const loop = await open({ client, system: SYSTEM, tools, contextWindow: 0 });
    for await (const event of loop.stream(prompt, { maxTurns })) if (event.type === "text_delta") onText(event.text);
    await loop.close();
  };
}

/**
 * @param {NonNullable<import("../contenders.mjs").Task["reply"]>} reply
 * @returns {import("../../dist/index.js").ModelClient}
 */
export function modelInProcess(reply, conversationOf = (request) => request.messages) {
  const usage = { inputTokens: USAGE.input, outputTokens: USAGE.output };
  return {
    model: MODEL,
    async generate(request, { onDelta }) {
      const { call, text } = reply(conversationOf(request));
      if (call) {
        const part = { type: "tool_call", callId: call.id, name: TOOL.name, input: call.input };
        return { parts: [part], finishReason: "tool_calls", usage };
      }
      onDelta({ type: "text", text });
      return { parts: [{ type: "text", text }], finishReason: "stop", usage };
    },
  };
}
