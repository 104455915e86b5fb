import { BareLoop, type ModelClient, type ModelDelta, type ModelRequest } from "steadyloop";
import { describe, expect, test } from "vitest";
import { Random } from "../simulator/random.js";
import { type Ending, FORMATS, type Format, respond } from "./formats.js";
import { type Call, pieces, printed, type Said, STYLE_NAMES, someReply } from "./replies.js";
import { recordingTools, TOOL_SPECS } from "./tools.js";

const WRITE: Call = { name: "write", input: { path: '/é"}', count: 10 } };
const REMOVE: Call = { name: "fs.remove", input: { tags: [{}] } };
const unsplit = (text: string) => (text === "" ? [] : [text]);
const request: ModelRequest = {
  messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "Go." }] }],
  tools: TOOL_SPECS,
  settings: {},
};

let next: Response;
const clients = new Map(
  FORMATS.map((one) => [one, one.connect({ model: "m", probe: false, fetch: async () => next })]),
);

/** The format's one client, whose next request gets these packets. */
function clientFor(format: Format, packets: readonly Uint8Array[], ending?: Ending): ModelClient {
  next = respond(packets, ending);
  return clients.get(format) as ModelClient;
}

function bytesOf(format: Format, events: readonly unknown[]): Buffer {
  return Buffer.from(events.map(format.frame).join(""));
}

/** The reply, and all that was shown of it. */
async function read(format: Format, packets: readonly Uint8Array[]) {
  const shown = { text: "", reasoning: "", tool_input: "" };
  const onDelta = ({ type, text }: ModelDelta) => {
    shown[type] += text;
  };
  return JSON.stringify([await clientFor(format, packets).generate(request, { onDelta }), shown]);
}

const ran: Call[] = [];
const tools = recordingTools(ran);

async function callsRunBy(format: Format, bytes: Uint8Array, ending?: Ending): Promise<Call[]> {
  const client = clientFor(format, [bytes], ending);
  // Only a reply that holds a call is worth the time of a loop.
  const reply = await client
    .generate(request, { onDelta() {} })
    .catch((error) => void expect(error.code).toBe("provider"));
  if (!reply?.parts.some(({ type }) => type === "tool_call")) return [];
  const loop = new BareLoop({ client: { model: "m", generate: async () => reply }, tools });
  await loop.run("Go.", { stopWhen: () => true, concurrency: 1 });
  return ran.splice(0);
}

/** The calls that ran are whole, and are the first of those that were meant. */
function expectOnlyWhole(ran: readonly Call[], { calls }: Said, where: string): void {
  expect(ran, where).toEqual(calls.slice(0, ran.length));
}

describe.each(FORMATS)("$name", (format) => {
  const random = new Random(FORMATS.indexOf(format));
  const said: Said = { reasoning: "Hm, 日本語.", text: "So 🦀.", calls: [WRITE, REMOVE] };
  const stream = bytesOf(format, format.events(said, unsplit));

  test("splitting a stream at any byte never changes the result", async () => {
    const expected = await read(format, [stream]);
    expect(await callsRunBy(format, stream)).toEqual(said.calls);
    for (let at = 1; at < stream.length; at++) {
      expect(await read(format, [stream.subarray(0, at), stream.subarray(at)]), `byte ${at}`).toBe(expected);
    }
  });

  test.each([
    ["max_output_tokens", "length"],
    ["model_length", "length"],
    ["SAFETY", "content_filter"],
  ])("a gateway's ending %s is read as %s", async (word, finishReason) => {
    const cut = `${bytesOf(format, format.events({ ...said, cut: true }, unsplit))}`;
    const client = clientFor(format, [
      Buffer.from(cut.replace(/"(length|max_tokens|max_output_tokens)"/, `"${word}"`)),
    ]);
    expect(await client.generate(request)).toMatchObject({ finishReason });
  });

  test.each(["\n", "\r\n"])("nor do packets of one byte, or of any size, with %j for a line break", async (eol) => {
    for (let round = 0; round < 4; round++) {
      const reply = someReply(random, round % 3);
      const events = format.events(round % 2 ? printed(reply, random.pick(STYLE_NAMES)) : reply, unsplit);
      const bytes = Buffer.from(`\ufeff${bytesOf(format, events)}`.replaceAll("\n", eol));
      const expected = await read(format, [bytesOf(format, events)]);
      for (const longest of [1, 30]) expect(await read(format, pieces(bytes, random, longest))).toBe(expected);
    }
  });

  test("cutting a stream at any byte never runs a call with partial arguments", async () => {
    const meant = { reasoning: "", text: "", calls: said.calls };
    const halves = (text: string) => pieces(text, random, text.length);
    const bytes = bytesOf(format, format.events(meant, halves));
    for (let at = 0; at < bytes.length; at++) {
      const ran = await callsRunBy(format, bytes.subarray(0, at), at % 2 ? "close" : "reset");
      expect(ran, `byte ${at}`).toEqual(ran.length > 0 ? said.calls : []);
    }
  });

  test("nor does a gateway that loses the rest of a stream and sends its last event", async () => {
    const events = format.events(said, (text) => pieces(text, random, 6));
    for (let kept = 0; kept < events.length; kept++) {
      const ran = await callsRunBy(format, bytesOf(format, [...events.slice(0, kept), events.at(-1)]));
      expectOnlyWhole(ran, said, `event ${kept}`);
    }
  });

  describe.each(STYLE_NAMES)("calls printed in the %s style", (style) => {
    const meant = { reasoning: "Hm.", text: "So.", calls: [WRITE] };
    if (style === "mistralList" || style === "hermes") meant.calls.push(REMOVE);
    const asText = printed(meant, style);
    const { text } = asText;
    // The clients share the filter for printed calls, so each takes its turn of the places.
    const places = Array.from(text, (_, at) => at + 1).filter((at) => FORMATS[at % FORMATS.length] === format);

    test("come out the same wherever the text is split", async () => {
      const bytes = bytesOf(format, format.events(asText, unsplit));
      const expected = await read(format, [bytes]);
      expect(await callsRunBy(format, bytes)).toEqual(meant.calls);
      for (const at of places) {
        const events = format.events(asText, (all) => [all.slice(0, at), all.slice(at)].filter(Boolean));
        expect(await read(format, [bytesOf(format, events)]), text.slice(0, at)).toBe(expected);
      }
    });

    test("never run with partial arguments, wherever the text ends and whatever reason is given", async () => {
      for (const at of places) {
        for (const cut of [true, false]) {
          const events = format.events({ ...asText, text: text.slice(0, at), cut }, unsplit);
          expectOnlyWhole(await callsRunBy(format, bytesOf(format, events)), meant, text.slice(0, at));
        }
      }
    });
  });
});
