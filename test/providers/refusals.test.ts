import { BareLoop } from "steadyloop";
import { openai } from "steadyloop/openai";
import { describe, expect, test } from "vitest";
import type { ModelSettings, ToolSpec } from "../../src/core/model.js";
import { completion } from "../support/chat-completions.js";
import { json, mockServer } from "../support/mock-server.js";
import { failureOf, message, request, spec } from "./requests.js";

type Body = Record<string, unknown>;

/** A client whose server refuses a body with the words that `rule` returns. */
async function refusing(rule: (body: Body, text: string) => string | false) {
  const server = await mockServer((response, received) => {
    const words = rule(received.body, received.text);
    (words ? json({ error: { message: words } }, 400) : completion({ content: "ok" }))(response, received);
  });
  const warnings: string[] = [];
  const client = openai({ model: "m", baseURL: server.baseURL, toolConstraints: true });
  const ask = (fields: Parameters<typeof request>[0]) =>
    client.generate(request(fields), { onWarning: (warning) => warnings.push(warning) });
  return { client, ask, warnings, requests: server.requests };
}

const own = (fields: Record<string, string | number | boolean>): ModelSettings => ({
  providerOptions: { openai: fields },
});

/** It has something for most other mends to change, so that one which is tried by mistake shows. */
const rich = {
  system: "Be brief.",
  tools: [spec("f")],
  strictTools: true,
  messages: [
    message("user", "Hi"),
    message(
      "assistant",
      { type: "reasoning", text: "Hm", providerData: { openai: { model: "m", field: "reasoning" } } },
      { type: "tool_call", callId: "c", name: "f", input: {} },
    ),
    message("tool", {
      type: "tool_result",
      callId: "c",
      name: "f",
      content: [{ type: "image", data: "AAAA", mediaType: "image/png" }],
    }),
  ],
};

describe("a refused setting", () => {
  // biome-ignore format: one case a line
  test.each<[string, ModelSettings, string, unknown]>([
    ["Unsupported value: 'temperature' does not support 0.2 with this model. Only the default (1) value is supported.", { temperature: 0.2 }, "temperature", undefined],
    ["temperature: range: 0..1", { temperature: 1.5 }, "temperature", 1],
    ["`temperature` and `top_p` cannot both be specified for this model.", { temperature: 1, topP: 0.5 }, "top_p", undefined],
    ["Unsupported parameter: 'stop' is not supported with this model.", { stopSequences: ["x"] }, "stop", undefined],
    ["Argument not supported on this model: stop", { stopSequences: ["x"] }, "stop", undefined],
    ['Invalid JSON payload received. Unknown name "seed": Cannot find field.', { seed: 1 }, "seed", undefined],
    ["max_tokens is too large: 99999. This model supports at most 16384 completion tokens, whereas you provided 99999.", { maxOutputTokens: 99_999 }, "max_tokens", 16_384],
    ["Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", { maxOutputTokens: 99_999 }, "max_tokens", 8_192],
    ["max_tokens: 99999 > 64000, which is the maximum allowed number of output tokens", { maxOutputTokens: 99_999 }, "max_tokens", 64_000],
    ["Invalid 'max_tokens': integer below minimum value. Expected a value >= 16, but got 5 instead.", { maxOutputTokens: 5 }, "max_tokens", 16],
    ["Unsupported value: 'reasoning_effort' does not support 'none' with this model. Supported values are: 'minimal', 'low', 'medium', and 'high'.", own({ reasoning_effort: "none" }), "reasoning_effort", "minimal"],
    ["`reasoning_effort` must be one of `none` or `default`", own({ reasoning_effort: "high" }), "reasoning_effort", undefined],
    ["Unrecognized request argument supplied: reasoning_effort", own({ reasoning_effort: "low" }), "reasoning_effort", undefined],
  ])("%j gives way with one warning, and is remembered", async (words, settings, field, sent) => {
    const { ask, warnings, requests } = await refusing((body) => body[field] !== sent && words);
    for (const _ of [1, 2]) await ask({ ...rich, settings: { toolChoice: "required", ...settings } });
    expect(requests).toHaveLength(3);
    expect({ ...requests[0]?.body, [field]: sent }).toEqual(requests[2]?.body);
    expect(warnings).toEqual([expect.stringContaining(`the setting ${field}`)]);
  });

  test("is a warning of the run", async () => {
    const { client } = await refusing((body) => "temperature" in body && "'temperature' is not supported");
    const codes: string[] = [];
    const stream = new BareLoop({ client, settings: { temperature: 0.2 } }).stream("Hi");
    for await (const event of stream) if (event.type === "warning") codes.push(event.code);
    expect(codes).toEqual(["request_adapted"]);
  });

  test("leaves the values that the server takes", async () => {
    const words = "'reasoning_effort' does not support 'none'. Supported values are: 'low' and 'high'.";
    const { ask, requests } = await refusing((body) => body.reasoning_effort === "none" && words);
    for (const effort of ["none", "high"]) await ask({ settings: own({ reasoning_effort: effort }) });
    expect(requests.map(({ body }) => body.reasoning_effort)).toEqual(["none", "low", "high"]);
  });

  test.each<[string, ModelSettings]>([
    ["Unknown parameter: 'store'.", own({ store: false })],
    ["Unknown parameter: 'max_tokens'.", { maxOutputTokens: 9 }],
    ["Invalid 'messages[0].temperature': unknown field", { temperature: 1 }],
  ])("stays an error if it is a demand, a limit or not the setting: %j", async (words, settings) => {
    const { ask, requests } = await refusing(() => words);
    expect((await failureOf(ask({ settings }))).message).toContain(words.slice(0, -1));
    expect(requests).toHaveLength(1);
  });
});

describe("a refused schema", () => {
  const schemasIn = (body: Body = {}) =>
    (body.tools as { function: { parameters: Body; strict?: true } }[]).map((entry) => entry.function);
  const odd = (name: string): ToolSpec => ({
    ...spec(name),
    inputSchema: {
      type: "object",
      properties: { to: { $ref: "#/$defs/place", description: "Where" }, n: { enum: [1, 2] } },
      required: ["to", "ghost"],
      $defs: { place: { type: "object", properties: { next: { $ref: "#/$defs/place" }, zip: { const: "0150" } } } },
    },
  });

  test("is written out without references, and keeps what it says", async () => {
    const words = "Schema.ref was set alongside unsupported fields.";
    const { ask, warnings, requests } = await refusing((_, text) => text.includes("$ref") && words);
    for (const _ of [1, 2]) await ask({ tools: [odd("go")] });
    expect([requests.length, warnings.length]).toEqual([3, 1]);
    expect(schemasIn(requests[2]?.body)[0]?.parameters).toEqual({
      type: "object",
      properties: {
        to: {
          type: "object",
          description: "Where",
          properties: { next: { type: "object" }, zip: { type: "string", enum: ["0150"] } },
        },
        n: { type: "number", description: "(one of: [1,2])" },
        ghost: {},
      },
      required: ["to", "ghost"],
    });
  });

  test("costs only its own tool strict mode", async () => {
    const { ask, requests } = await refusing(
      (body) => !!schemasIn(body)[1]?.strict && "Invalid schema for function 'b'",
    );
    await ask({ tools: [spec("a"), spec("b")], strictTools: true });
    expect(schemasIn(requests[1]?.body).map(({ strict }) => strict)).toEqual([true, undefined]);
  });

  test("of many tools costs two requests, though the server names one at a time", async () => {
    const { ask, requests } = await refusing((body) => {
      const index = schemasIn(body).findIndex(({ parameters }) => "$defs" in parameters);
      return index >= 0 && `tools[0].function_declarations[${index}].parameters.required[1]: property is not defined`;
    });
    await ask({ tools: [..."abcdef"].map(odd) });
    expect(requests).toHaveLength(3);
  });

  test("that was not the cause leaves later requests as they were", async () => {
    const { ask, requests } = await refusing((body) => "metadata" in body && "'metadata' does not match its schema");
    await failureOf(ask({ tools: [odd("go")], settings: own({ metadata: 1 }) }));
    await ask({ tools: [odd("go")] });
    expect(requests.at(-1)?.body.tools).toEqual(requests[0]?.body.tools);
  });

  test("in every form is an error that names the tool", async () => {
    const { ask, requests } = await refusing(() => "tools[0].function_declarations[1].parameters: no good");
    const error = await failureOf(ask({ tools: [spec("fine"), odd("my.tool")] }));
    expect(error.message).toContain('the tool "my.tool"');
    expect(schemasIn(requests.at(-1)?.body)[1]?.parameters.description).toContain("#/$defs/place");
    expect(requests).toHaveLength(3);
  });
});
