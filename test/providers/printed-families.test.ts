import { BareLoop, tool } from "steadyloop";
import { openai } from "steadyloop/openai";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { Random } from "../simulator/random.js";
import { chunk, completionBody, DONE, streamed } from "../support/chat-completions.js";
import { ask, request, spec } from "./requests.js";

const properties = { q: { type: "string" }, n: { type: "number" }, o: { type: "object" } };
const tools = [{ ...spec("look"), inputSchema: { type: "object", properties } }, spec("ping")];
const INPUT = { q: "a b", n: 2, o: { k: ["x", true] } };
const ARGS = JSON.stringify(INPUT);
const O = JSON.stringify(INPUT.o);
const LOOK = ["look", INPUT];
const PING = ["ping", {}];
const CALL = `{"name": "look", "arguments": ${ARGS}}`;
const TAGGED = `<tool_call>${CALL}</tool_call>`;
const PYTHON = `look(q='a b', n=2, o={"k": ["x", True]})`;
const M = "]<]minimax[>[";

let body = "";
const client = openai({
  model: "m",
  baseURL: "http://127.0.0.1/v1",
  probe: false,
  fetch: async () => new Response(body),
});

async function read(pieces: readonly string[], finish = "stop") {
  const events = [...pieces.map((content) => chunk({ content })), chunk({}, finish)];
  body = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("") + DONE;
  let shown = "";
  const { parts } = await client.generate(request({ tools }), {
    onDelta(delta) {
      if (delta.type === "reset") shown = "";
      if (delta.type === "text") shown += delta.text;
    },
  });
  const joined = (type: string) =>
    parts.map((part) => (part.type === type && "text" in part ? part.text : "")).join("");
  const calls = parts.flatMap((part) => (part.type === "tool_call" ? [[part.name, inputOf(part.inputText)]] : []));
  expect(shown).toBe(joined("text"));
  return { text: shown, reasoning: joined("reasoning"), calls };
}

function inputOf(text = ""): unknown {
  if (text === "{" || text === "[]") return text === "{" ? "cut off" : "unreadable";
  try {
    return JSON.parse(text);
  } catch {
    return { sloppy: text };
  }
}

/** Whole, and one character at a time. */
async function expectRead(text: string, expected: object) {
  for (const pieces of [[text], [...text]]) {
    expect(await read(pieces)).toEqual({ text: "", reasoning: "", calls: [], ...expected });
  }
}

const dsml = (space: string, block: string) => {
  const tag = `｜DSML｜${space}`;
  const parameter = (name: string, value: string) =>
    `<${tag}parameter name="${name}" string="${name === "q"}">${value}</${tag}parameter>\n`;
  const look = `<${tag}invoke name="look">\n${parameter("q", "a b")}${parameter("n", "2")}${parameter("o", O)}</${tag}invoke>`;
  return `<${tag}${block}>\n${look}\n<${tag}invoke name="ping">\n</${tag}invoke>\n</${tag}${block}>`;
};

/** Each calls `look` and then `ping`. */
// biome-ignore format: one case a line
const TAGGED_FORMS = Object.entries({
  "Gemma 4": '<|tool_call>call:look{q:<|"|>a b<|"|>,n:2,o:{k:[<|"|>x<|"|>,true]}}<tool_call|><|tool_call>call:ping{}<tool_call|><|tool_response>',
  FunctionGemma: "<start_function_call>call:look{q:<escape>a b<escape>,n:2,o:{k:[<escape>x<escape>,true]}}<end_function_call><start_function_call>call:ping{}<end_function_call>",
  "Qwen-Coder, Nemotron 3": `<tool_call>\n<function=look>\n<parameter=q>\na b\n</parameter>\n<parameter=n>\n2\n</parameter>\n<parameter=o>\n${O}\n</parameter>\n</function>\n</tool_call>\n<tool_call>\n<function=ping>\n</function>\n</tool_call>`,
  Seed: "<seed:tool_call><function=look><parameter=q>a b</parameter><parameter=n>2</parameter><parameter=o>{'k': ['x', True]}</parameter></function></seed:tool_call><seed:tool_call><function=ping></function></seed:tool_call>",
  "Llama 4": `<|python_start|>[${PYTHON}, ping()]<|python_end|><|eot|>`,
  LFM: `<|tool_call_start|>[${PYTHON}, ping()]<|tool_call_end|>`,
  OLMo: `<function_calls>${PYTHON}\nping()</function_calls>`,
  "DeepSeek R1": `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>look\n\`\`\`json\n${ARGS}\n\`\`\`<｜tool▁call▁end｜>\n<｜tool▁call▁begin｜>function<｜tool▁sep｜>ping\n\`\`\`json\n{}\n\`\`\`<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  "DeepSeek V3.1": `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>look<｜tool▁sep｜>${ARGS}<｜tool▁call▁end｜><｜tool▁call▁begin｜>ping<｜tool▁sep｜>{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  "DeepSeek V3.2": dsml("", "function_calls"),
  "DeepSeek V4.1": dsml(" ", "calls"),
  "Kimi K2": `<|tool_calls_section_begin|><|tool_call_begin|>functions.look:0<|tool_call_argument_begin|>${ARGS}<|tool_call_end|><|tool_call_begin|>functions.ping:1<|tool_call_argument_begin|>{}<|tool_call_end|><|tool_calls_section_end|>`,
  "Kimi K3": `<|open|>tools<|sep|><|open|>call tool="look" index="1"<|sep|><|open|>argument key="q" type="string"<|sep|>a b<|close|>argument<|sep|><|open|>argument key="n" type="number"<|sep|>2<|close|>argument<|sep|><|open|>argument key="o" type="object"<|sep|>${O}<|close|>argument<|sep|><|close|>call<|sep|><|open|>call tool="ping" index="2"<|sep|><|close|>call<|sep|><|close|>tools<|sep|>`,
  "MiniMax M2": `<minimax:tool_call>\n<invoke name="look">\n<parameter name="q">a b</parameter>\n<parameter name="n">2</parameter>\n<parameter name="o">${O}</parameter>\n</invoke>\n<invoke name="ping">\n</invoke>\n</minimax:tool_call>`,
  "MiniMax M3": `${M}<tool_call>\n${M}<invoke name="look">${M}<q>a b${M}</q>${M}<n>2${M}</n>${M}<o>${M}<k>${M}<item>x${M}</item>${M}<item>true${M}</item>${M}</k>${M}</o>${M}</invoke>\n${M}<invoke name="ping">${M}</invoke>\n${M}</tool_call>`,
  MiniCPM: `<function name="look"><param name="q"><![CDATA[a b]]></param><param name="n">2</param><param name="o">${O}</param></function>\n<function name="ping"></function>`,
  Hunyuan: `<tool_calls:x>\n<tool_call:x>look<tool_sep:x>\n${Object.entries({ q: "a b", n: 2, o: O }).map(([key, value]) => `<arg_key:x>${key}</arg_key:x>\n<arg_value:x>${value}</arg_value:x>\n`).join("")}</tool_call:x>\n<tool_call:x>ping<tool_sep:x>\n</tool_call:x>\n</tool_calls:x>`,
  "gpt-oss": `<|channel|>commentary to=functions.look <|constrain|>json<|message|>${ARGS}<|call|><|start|>assistant to=functions.ping<|channel|>commentary json<|message|>{}<|call|>`,
  Muse: `to=look<|message|><atem:function_calls>\n<atem:invoke name="look">\n<atem:parameter name="q">a b</atem:parameter>\n<atem:parameter name="n">2</atem:parameter>\n<atem:parameter name="o">${O}</atem:parameter>\n</atem:invoke>\n</atem:function_calls><|eom|><|start|>assistant to=ping<|message|><atem:function_calls>\n<atem:invoke name="ping">\n</atem:invoke>\n</atem:function_calls><|eot|>`,
  "Granite 3, Phi": `<|tool_call|>[${CALL}, {"name": "ping", "arguments": {}}]<|/tool_call|>`,
  Command: `<|START_ACTION|>[\n  {"tool_call_id": "0", "tool_name": "look", "parameters": ${ARGS}},\n  {"tool_call_id": "1", "tool_name": "ping", "parameters": {}}\n]<|END_ACTION|>`,
  "Nemotron 2": `<TOOLCALL>[${CALL}, {"name": "ping", "arguments": {}}]</TOOLCALL>`,
  Apertus: `<|tools_prefix|>[{"look": ${ARGS}}, {"ping": {}}]<|tools_suffix|>`,
  Solar: `<|tool_calls|><|tool_call:begin|>a1<|tool_call:name|>look<|tool_call:args|>${ARGS}<|tool_call:end|><|tool_call:begin|>a2<|tool_call:name|>ping<|tool_call:args|>{}<|tool_call:end|><|calls|>`,
  InternLM: `<|action_start|><|plugin|>${CALL}<|action_end|><|action_start|><|plugin|>{"name": "ping"}<|action_end|>`,
  "a family to come": `<new_tool_call>${CALL}</new_tool_call><tool_use name="ping"></tool_use>`,
});

// biome-ignore format: one case a line
const BARE_FORMS = Object.entries({
  JSON: `${CALL}\n{"name": "ping", "arguments": {}}`,
  "fenced JSON": `\`\`\`json\n[${CALL}, {"arguments": {}, "name": "ping"}]\n\`\`\``,
  "a message of Chat Completions": `{"tool_calls": [{"id": "1", "type": "function", "function": ${CALL}}, {"function": {"name": "ping", "arguments": {}}}]}`,
  "Llama 3.2": `[${PYTHON}, ping()]`,
  "Gemma 3": `\`\`\`tool_code\nprint(default_api.${PYTHON})\nping()\n\`\`\``,
  Phi: `functools[${CALL}, {"name": "ping", "arguments": {}}]`,
  Functionary: `>>>look\n${ARGS}>>>ping\n{}`,
  ReAct: `Action: look\nAction Input: ${ARGS}\nAction: ping\nAction Input: {}`,
  "Gemma with its special tokens hidden": "call:look{q:a b,n:2,o:{k:[x,true]}}call:ping{}",
  "Mistral with its special tokens hidden": `look${ARGS}ping{}`,
  "OLMo with its special tokens hidden": `${PYTHON}\nping()`,
});

describe.each([...TAGGED_FORMS, ...BARE_FORMS])("calls in the form of %s", (_, form) => {
  test("are recovered alone, after text, and between texts", async () => {
    const calls = [LOOK, PING];
    await expectRead(form, { calls });
    await expectRead(`Sure, here is the weather:\n\n${form}\n`, { text: "Sure, here is the weather:\n\n", calls });
    await expectRead(`Let me check. ${form}\nOne moment.`, { text: "Let me check. One moment.", calls });
  });

  test("never have partial arguments, wherever the text ends", async () => {
    for (let length = 1; length < form.length; length++) {
      const { calls } = await read([form.slice(0, length)], length % 2 ? "length" : "stop");
      for (const [index, call] of calls.entries()) {
        if (typeof call[1] !== "string") expect(call, form.slice(0, length)).toEqual([LOOK, PING][index]);
      }
    }
  });

  test("stay text in an explanation", () => {
    const text = `A call looks like this:\n${form}\nThat is all.`;
    return expectRead(text, { text });
  });
});

test.each<[string, object]>([
  [String.raw`[look(q="a\n\x41\u00e9\d\"", n=-1_000.5e1)]`, { q: 'a\nAé\\d"', n: -10005 }],
  [`[look(q='''it's\n"so")''', o={'a': (1, None,), "b": {}},)]`, { q: 'it\'s\n"so")', o: { a: [1, null], b: {} } }],
  [String.raw`<|python_tag|>look.call(q=r"C:\new")`, { q: "C:\\new" }],
  ['<|tool_call>call:look{q:<|"|>"a",b:}\\n<tool_call|><|"|>}<tool_call|>', { q: '"a",b:}\\n<tool_call|>' }],
  ["call:look{q:0150}", { q: "0150" }],
  ['<invoke name="look"><parameter name="q">line\n</parameter></invoke>', { q: "line\n" }],
  [
    '<｜DSML｜invoke name="look"><｜DSML｜parameter name="x" string="true">\n1</｜DSML｜parameter></｜DSML｜invoke>',
    { x: "\n1" },
  ],
  ['<invoke name="look"><q><b>1</b></q><n>1</n></invoke>', { q: "<b>1</b>", n: 1 }],
])("the values in %j are read exactly", (text, input) => expectRead(text, { calls: [["look", input]] }));

describe("markup that tries to call an offered tool and cannot be read", () => {
  const BROKEN = [
    '<tool_call>{"name": "look", "arguments": q=a}</tool_call>',
    '<tool_call>{"name" "look", "arguments": {"q": "a"}}</tool_call>',
    '<tool_call>{"name": "look", "arguments": {"q": "a"}}, "n": 2}}</tool_call>',
    '<tool_call>{"action": "look", "q": "a"}</tool_call>',
    "<tool_call>please call look for me</tool_call>",
    "<tool_call>\nlook q=a",
    "<tool_call><function=look><parameter q>a</parameter></function></tool_call>",
    "<function=look>q: a</function>",
    "<tool_call>look<arg_key>q</arg_key>a</tool_call>",
    '<|tool_call>call:look{q<|"|>a<|"|>}<tool_call|>',
    '<|tool_call_start|>[look("a")]<|tool_call_end|>',
    "<|tool_call_start|>[look(q=open('f').read())]<|tool_call_end|>",
    "<|channel|>commentary to=functions.look<|message|>a b<|call|>",
    "[TOOL_CALLS]look[ARGS]q=a",
    '{"name": "look", "arguments": q=a}',
    "[look(q=a + b)]",
  ];

  test.each(BROKEN)("is no text, and has no arguments to repair: %j", async (text) => {
    await expectRead(text, { calls: [["look", "unreadable"]] });
    await expectRead(`Sure.\n${text}`, { text: "Sure.\n", calls: [["look", "unreadable"]] });
  });

  test("costs the calls beside it nothing, and nor does an unknown tool", async () => {
    await expectRead(`${BROKEN[0]}\n<tool_call>{"name": "other"}</tool_call>\n${TAGGED}`, {
      calls: [["look", "unreadable"], ["other", {}], LOOK],
    });
  });

  test("gets a correction, and the tool runs only when the call is right", async () => {
    const replies = [BROKEN[0], TAGGED, "Done."];
    const sent: string[] = [];
    const fetch = async (_: string, init: RequestInit) =>
      Response.json(completionBody({ content: replies[sent.push(String(init.body)) - 1] }));
    const execute = vi.fn((_input: object) => "Found.");
    const look = tool({ name: "look", input: z.object({ q: z.string().optional() }), execute });
    const loop = new BareLoop({
      client: openai({ model: "m", baseURL: "http://127.0.0.1/v1", probe: false, fetch }),
      tools: [look],
    });
    expect((await loop.run("Go")).text).toBe("Done.");
    expect(execute.mock.calls.map(([input]) => input)).toEqual([{ q: "a b" }]);
    expect(sent[1]).toContain("could not be read, so the call did not run");
  });

  test("is left out where the server parsed the call", async () => {
    const calls = [{ id: "1", function: { name: "look", arguments: "{}" } }];
    const { reply } = await ask(streamed([{ content: BROKEN[0] }, { tool_calls: calls }]), { tools });
    expect(reply.parts).toMatchObject([{ type: "tool_call", callId: "1" }]);
  });
});

describe("where a call stands", () => {
  test.each([
    ["I'll use ", TAGGED, " and then answer.", "I'll use and then answer."],
    ["Sure ", TAGGED, " That will tell.", "Sure That will tell."],
    ["Sure:\n", CALL, ".", "Sure:\n."],
    ["Weather: ", CALL, "", "Weather: "],
    ["I will call ", CALL, "", "I will call "],
    ["First, I'm looking it up:\n", CALL, "\nIt rains.", "First, I'm looking it up:\nIt rains."],
    ["", CALL, "\nPlease wait.", "Please wait."],
    ["Let me open the example file:\n", CALL, "", "Let me open the example file:\n"],
    ["```js\nlet a;\n```\n", CALL, "", "```js\nlet a;\n```\n"],
    ["```js\nlet a;\n", TAGGED, "", "```js\nlet a;\n"],
  ])("after %j, it is made", (before, call, after, text) => expectRead(before + call + after, { text, calls: [LOOK] }));

  test.each([
    "Sure, ",
    "Je vérifie la météo ",
    "好的，",
    "**Tool call:** ",
    "Sure:\n- ",
    "I would be happy to help:\n",
    "I don't have live data, so here is the lookup:\n",
    "I don't know the weather.\n",
    "To see whether you need an umbrella, here is the weather:\n\n",
    "You may need an umbrella.\n\n",
    "It looks like rain.\n",
  ])("at the end of a reply, after %j, it is made", (text) => expectRead(text + CALL, { text, calls: [LOOK] }));

  test.each([
    `The file contains:\n1. ${CALL}`,
    `The page has this:\n> ${CALL}`,
    `const call = ${CALL}`,
    `You would send the following.\n${CALL}`,
    `I will not run it.\n${CALL}`,
    `Here is an example. It asks for "a b":\n${CALL}`,
    `You would send:\n\`\`\`json\n${CALL}\n\`\`\``,
    `The file contains:\n${CALL}`,
    `The log has this entry:\n${CALL}\nIt failed.`,
    `${CALL}\nThat is the form.`,
    `Zum Beispiel:\n${CALL}`,
    `Let me explain:\n${TAGGED}\nSee?`,
    `The call is ${CALL}`,
    `{"steps": [\n${CALL}\n]}`,
    `{\n  "next":\n    ${CALL}\n}`,
    `\`\`\`python\n${PYTHON}\n\`\`\``,
    `\`\`\`json\n${CALL}\n// and more\n\`\`\``,
    `\`\`\`\n# Notes\n${TAGGED}\n\`\`\``,
    `Use client.${PYTHON}`,
    "ping()",
    "look{ color: red }",
    "look (q is optional) finds things.\nping: it answers.",
    "<tool_call> is the tag for a call to look or ping.",
    "<function=look> opens a call, and </function> ends it.",
    "It returns Promise<ToolCall> for look.\n<tool_call_id>",
    '<tool name="hammer">heavy</tool>',
    "<function_call>anything</function_call>",
    "See [look](http://127.0.0.1/look) and a[0].",
    "The tokens <|end|> and [THINK] are special.",
  ])("%j is only text", (text) => expectRead(text, { text }));

  test("at the end of reasoning that nothing follows, it is made, and earlier drafts are not", async () => {
    const reasoning = `Perhaps\n<tool_call>{"name": "ping"}</tool_call>\nNo.\n${TAGGED}`;
    await expectRead(`<think>${reasoning}`, { reasoning, calls: [LOOK] });
    await expectRead(`<think>${reasoning}</think>\n`, { reasoning, calls: [LOOK] });
    await expectRead(`<think>${reasoning}</think>Yes`, { reasoning, text: "Yes" });
    await expectRead(`<think>${reasoning} No.</think>`, { reasoning: `${reasoning} No.` });
    expect((await read([`<think>${reasoning}`], "length")).calls).toEqual([]);
  });

  test.each([
    [[], [{ name: "look" }]],
    [[{ id: "1", function: { name: "ping", arguments: "{}" } }], [{ name: "ping" }]],
  ])("in the server's field for reasoning, it yields to the parsed calls %j", async (calls, made) => {
    const { reply } = await ask(streamed([{ reasoning_content: `So.\n${TAGGED}` }, { tool_calls: calls }]), { tools });
    expect(reply.parts).toMatchObject([{ type: "reasoning" }, ...made]);
  });
});

test.each([
  "<|channel>thought\nHm.<channel|>Yes",
  "Hm.<channel|>Yes",
  "[THINK]Hm.[/THINK]Yes",
  "<seed:think>Hm.</seed:think>Yes",
  "<mm:think>Hm.</mm:think>Yes",
  "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>Yes<|END_RESPONSE|>",
  "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes<|return|>",
  " to=self<|message|>Hm.<|eom|><|start|>assistant to=user<|message|>Yes",
  "Hm.<|close|>think<|sep|><|open|>response<|sep|>Yes<|close|>response<|sep|>",
])("reasoning and answer are told apart in %j", (text) => expectRead(text, { reasoning: "Hm.", text: "Yes" }));

test("brackets and names that lead to no offered tool do not hold back the text after them", async () => {
  const pieces = ['```json\n{"name": "Ann"}\n```\n', '{"a": [1]}\n', "lookout(x=1)\n", "Done."];
  const { deltas } = await ask(streamed(pieces.map((content) => ({ content }))), { tools });
  expect(deltas.length).toBe(pieces.length);
});

test("any jumble of markup is read the same however it is split", async () => {
  const random = new Random(1);
  const forms = [...TAGGED_FORMS, ...BARE_FORMS].map(([, form]) => form);
  const words = ["\n", "\n\n", " ", "`", "```", "So.", "Let me see: ", "<think>", "</think>", "<|end|>", '"', "\u00a0"];
  const scrap = (form: string) =>
    form.slice(random.chance(0.6) ? 0 : random.int(0, form.length), random.int(0, form.length + 40));
  for (let round = 0; round < 200; round++) {
    const parts = Array.from({ length: random.int(1, 5) }, () =>
      random.chance(0.5) ? random.pick(words) : scrap(random.pick(forms)),
    );
    const text = parts.join("");
    const finish = random.pick(["stop", "length"]);
    expect(await read([...text], finish), JSON.stringify(text)).toEqual(await read([text], finish));
  }
});

// Work that grew with the square of the length would take minutes here.
test.each([
  "{",
  '{"id":',
  "look(q=",
  "[look(",
  "\nlook{",
  "call:look{a:",
  "<tool_call> so ",
  "<tool_call>x</tool_call>",
  '<invoke name="x"><q>',
  "```\n",
  '{"input":1 x\n',
  'Say:\n{"name":"look","arguments":{}} x\n',
  ". to=",
])(
  "a quarter of a megabyte of %j is read promptly",
  async (unit) => {
    const text = unit.repeat(250_000 / unit.length);
    for (const pieces of [[text], text.match(/.{1,50}/gs) ?? []]) {
      expect((await read(pieces)).calls.filter(([, input]) => typeof input !== "string").length).toBe(0);
    }
  },
  20_000,
);
