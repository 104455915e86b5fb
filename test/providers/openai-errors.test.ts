import { openai } from "steadyloop/openai";
import { describe, expect, test } from "vitest";
import { chunk, DONE, streamed } from "../support/chat-completions.js";
import { json, mockServer, sse } from "../support/mock-server.js";
import { ask, failureOf, request } from "./requests.js";

const says = (message: string, fields: object = {}) => ({ error: { message, ...fields } });
const partial = chunk({ tool_calls: [{ index: 0, id: "1", function: { name: "f", arguments: "{}" } }] });

describe("a refusal", () => {
  // biome-ignore format: one case a line
  test.each<[number, unknown, string, boolean]>([
    [400, says("bad"), "bad_request", false],
    [401, says("Incorrect API key"), "auth", false],
    [403, "", "auth", false],
    [402, says("Pay"), "quota", false],
    [404, { detail: "Not Found" }, "bad_request", false],
    [408, "", "timeout", true],
    [413, "<html>Too large</html>", "too_large", false],
    [429, says("Too many tokens, please wait before trying again"), "rate_limit", true],
    [429, says("Slow down, or reduce the length of the messages"), "rate_limit", true],
    [429, says("You exceeded your current quota", { status: "RESOURCE_EXHAUSTED" }), "rate_limit", true],
    [429, says("You exceeded your current quota", { code: "insufficient_quota" }), "quota", false],
    [429, says("Request too large for m on tokens per min (TPM): Limit 30000, Requested 50000"), "too_large", false],
    [400, says("Failed to call a function", { code: "tool_use_failed" }), "bad_reply", true],
    [500, { error: "error parsing tool call: raw='{'" }, "bad_reply", true],
    [500, "null", "server", true],
    [501, says("Not supported"), "bad_request", false],
    [503, says("Loading model"), "server", true],
    [500, says("ThrottlingException: Too many tokens, please wait before trying again"), "server", true],
    [400, says("The number of images exceeds the limit of 20"), "bad_request", false],
    [413, { message: "failed to parse request", code: "" }, "overflow", false],
    [429, says("Usage limit reached for 5 hour", { code: "1308" }), "quota", false],
    [429, says("Insufficient balance or no resource package"), "quota", false],
  ])("with status %i and %j is %s", async (status, body, kind, retryable) => {
    expect(await failureOf(ask(json(body, status)))).toMatchObject({ code: "provider", kind, retryable, status });
  });

  // biome-ignore format: one case a line
  test.each<[unknown, number?, number?]>([
    [says("Too big", { type: "exceed_context_size_error", n_prompt_tokens: 5000, n_ctx: 4096 }), 4096, 5000],
    [says("request (5000 tokens) exceeds the available context size (4096 tokens)"), 4096, 5000],
    [says("Too big", { code: "context_length_exceeded" })],
    [says("Your input exceeds the context window of this model")],
    [says("This model's maximum context length is 8,192 tokens. However, your messages resulted in 9000 tokens."), 8192, 9000],
    [{ object: "error", message: "This model's maximum context length is 4096 tokens. However, you requested 5100 tokens (5000 in the messages, 100 in the completion)." }, 4096, 5000],
    [says("This endpoint's maximum context length is 16000 tokens. However, you requested about 20000 tokens (8500 of text input, 500 of tool input, 11000 in the output)."), 16000, 9000],
    [says("prompt is too long: 210000 tokens > 200000 maximum"), 200000, 210000],
    [says("input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000"), 200000, 190000],
    [{ error: "This model's maximum prompt length is 131072 but the request contains 140000 tokens." }, 131072, 140000],
    [[says("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).")], 1048576, 1200000],
    [{ message: "Input is too long for requested model." }],
    [{ error: "Trying to keep the first 5000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens" }, 4096, 5000],
    [{ error: "the input length exceeds the context length" }],
    [says("Provider returned error", { metadata: { raw: JSON.stringify(says("prompt is too long: 9 tokens > 8 maximum")) } }), 8, 9],
    [says("Prompt too long")],
    [says("超长", { code: "1261" })],
    [says("Prompt exceeds max length")],
    [says("litellm.ContextWindowExceededError: Context Window exceeded for given call.")],
    [says("Input length (9000) exceeds model's maximum context length (8192)."), 8192, 9000],
    [says("Input length 9000 exceeds the maximum allowed input length of 8,192 tokens."), 8192, 9000],
    [says("The input (9000 tokens) is longer than the model's context length (8192 tokens)."), 8192, 9000],
    [says("prompt token count of 9000 exceeds the limit of 8192"), 8192, 9000],
    [says("invalid params, context window exceeds limit")],
    [says("Your request exceeded model token limit: 8192 (requested: 9000)"), 8192, 9000],
    [says("Prompt has 9000 tokens, but the configured context size is 8192 tokens"), 8192, 9000],
    [says("Prompt contains 9000 tokens, too large for model with 8192 maximum context length"), 8192, 9000],
    [says("Range of input length should be [1, 8192]"), 8192],
    [says("prompt too long; exceeded max context length by 808 tokens")],
    [says("Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192"), 8192, 9000],
    [says("`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 `inputs` tokens and 99 `max_new_tokens`"), 8192, 9000],
    [says("Upstream request failed: decoded body exceeds 50331648 bytes")],
    [says("too many tokens in the prompt")],
  ])("that says %j is an overflow", async (body, limitTokens, promptTokens) => {
    const expected = { kind: "overflow", retryable: false, limitTokens, promptTokens };
    expect(await failureOf(ask(json(body, 400)))).toMatchObject(expected);
    expect(await failureOf(ask(sse([`event: error\ndata: ${JSON.stringify(body)}\n\n`])))).toMatchObject(expected);
  });

  test.each<[Record<string, string>, number?]>([
    [{ "retry-after": "2" }, 2_000],
    [{ "retry-after": "0" }, 0],
    [{ "retry-after": "2", "retry-after-ms": "1500" }, 1_500],
    [{ "retry-after": "Wed, 01 Jan 2025 00:00:07 GMT", date: "Wed, 01 Jan 2025 00:00:00 GMT" }, 7_000],
    [{ "retry-after": "Wed, 01 Jan 2020 00:00:00 GMT" }, 0],
    [{ "retry-after": "-1" }],
  ])("gives the wait in %j", async (headers, retryAfterMs) => {
    expect((await failureOf(ask(json("", 429, headers)))).retryAfterMs).toBe(retryAfterMs);
  });

  const details = [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "41s" }];

  test.each<[unknown, number?]>([
    [[says("Quota exceeded. Please retry in 40.2s.", { details })], 41_000],
    [says("Provider returned error", { metadata: { raw: JSON.stringify(says("No", { details })) } }), 41_000],
    [says("Rate limit reached. Please try again in 1.5s."), 1_500],
    [says("Rate limit reached. Please try again in 20ms."), 20],
    [says("Please try again in 2 sessions.")],
  ])("gives the wait in the body %j", async (body, retryAfterMs) => {
    expect((await failureOf(ask(json(body, 429)))).retryAfterMs).toBe(retryAfterMs);
  });

  test.each([
    [500, "false", false],
    [429, "false", false],
    [400, "true", true],
    [500, "perhaps", true],
  ])("with status %i and x-should-retry %s is retryable: %s", async (status, hint, retryable) => {
    expect((await failureOf(ask(json("", status, { "x-should-retry": hint })))).retryable).toBe(retryable);
  });

  test("says where, what and what next, and is not retried here", async () => {
    const { baseURL, requests } = await mockServer(json(says("Out of\nmemory."), 500));
    const error = await failureOf(openai({ model: "m", baseURL }).generate(request()));
    expect(error.message).toBe(
      `${baseURL}/chat/completions answered 500: Out of memory. Try again later, or look at the server's log.`,
    );
    expect(requests).toHaveLength(1);
  });

  test("with an endless body is reported briefly", async () => {
    const error = await failureOf(ask((response) => response.writeHead(502).write("x".repeat(200_000))));
    expect([error.kind, error.message.length < 1_000]).toEqual(["server", true]);
  });
});

describe("a successful status", () => {
  test.each([
    ["an overload", sse([partial, says("Overloaded", { type: "overloaded_error" })], "hang"), "server"],
    ["a numeric code", sse([partial, says("Slow down", { code: 429 })]), "rate_limit"],
    ["a named code", sse([says("Bad", { type: "invalid_request_error" })]), "bad_request"],
    ["an error field", sse([partial, 'error: {"code":400,"message":"Bad"}\n\n', DONE]), "bad_request"],
    ["a bare error line", sse([partial, '{"error":{"code":400}}\n', DONE]), "bad_request"],
    ["an error as the finish reason", streamed([{ content: "Hi" }], "error"), "server"],
    ["an error as the whole body", json(says("Pay", { code: "insufficient_quota" })), "quota"],
    ["a malformed call at Gemini", streamed([], "function_call_filter: MALFORMED_FUNCTION_CALL"), "server"],
    [
      "a prompt that fills the window",
      sse([{ ...chunk({}, "length"), usage: { prompt_tokens: 9, completion_tokens: 0 } }]),
      "overflow",
    ],
    ["a stream that just closes", sse([partial]), "network"],
    ["a stream that breaks", sse([partial], "reset"), "network"],
    ["half an event", sse([partial, 'data: {"choi']), "network"],
    ["no body", sse([]), "network"],
    ["a damaged event", sse([partial, "data: {oops\n\n", DONE]), "bad_reply"],
    ["a web page", json("<html></html>"), "bad_reply"],
    ["JSON that is no completion", json({ choices: [] }), "bad_reply"],
  ])("still fails with %s", async (_, responder, kind) => {
    expect((await failureOf(ask(responder))).kind).toBe(kind);
  });

  test("that fails later reports what the attempt cost", async () => {
    const error = await failureOf(ask(sse([{ usage: { prompt_tokens: 9, completion_tokens: 1 } }])));
    expect(error.usage).toEqual({ inputTokens: 9, outputTokens: 1 });
  });
});
