import { BareLoop, LoopError, type ModelClient } from "steadyloop";
import { validateRequest } from "steadyloop/testing";
import { asksModel, brokenRule } from "../conformance/wire-rules.js";
import { Random } from "../simulator/random.js";
import { settled, VirtualClock } from "../support/virtual-clock.js";
import { faultyFacts, faultyReply } from "./faulty-server.js";
import { type Fetch, FORMATS, type Format, formatAt } from "./formats.js";
import type { Call } from "./replies.js";
import { recordingTools } from "./tools.js";

/** Far more than the turn limit times the retries and mends. Past it, something resends without end. */
const MAX_REQUESTS = 100;
const FINE = { reasoning: "", text: "Fine.", calls: [] };
/** The endings that a server can cause. Any other means that something broke inside. */
const EXPECTED_CODES = ["provider", "max_turns", "context_exceeded", "loop_detected", "recovery_exhausted"];

export interface CaseResult {
  readonly faults: readonly string[];
  readonly damagedReplies: number;
  /** How the run that met the damage ended: `completed`, or an error's code. */
  readonly ending: string;
  readonly callsRun: number;
}

/**
 * One seed: a run whose first replies are damaged, then a run against the same server and one against another API.
 * Whatever the damage left in the history, every request must be valid, and the last run must complete.
 */
export async function fuzzCase(seed: number, note: (what: string) => void = () => {}): Promise<CaseResult> {
  const random = new Random(seed);
  const faults: string[] = [];
  const turnMode = random.chance(0.7) ? "streaming" : "nonStreaming";
  let damageLeft = random.int(1, 3);
  let damagedReplies = 0;
  let requests = 0;

  function connect(format: Format, probe: boolean): ModelClient {
    const fetch: Fetch = async (url, { body }) => {
      if (!asksModel(url)) return faultyFacts(random, note);
      const broken = brokenRule(url, body);
      if (broken) faults.push(`Invalid body for ${format.name}: ${broken}\n${String(body).slice(0, 4000)}`);
      if (++requests === MAX_REQUESTS) faults.push("Hang: the requests do not end.");
      if (requests >= MAX_REQUESTS) return new Response(null, { status: 401 });
      if (damageLeft-- <= 0) return Response.json(formatAt(url, format).whole(FINE));
      damagedReplies++;
      return faultyReply(formatAt(url, format), turnMode === "streaming", random, note);
    };
    const model = random.pick(format.models);
    note(`${format.name}, model ${model}, ${turnMode}`);
    return watched(format.connect({ model, fetch, probe }), faults);
  }

  const clock = new VirtualClock();
  const ran: Call[] = [];
  const client = connect(random.pick(FORMATS), random.chance(0.1));
  const loop = new BareLoop({ client, tools: recordingTools(ran), turnMode, clock, random: () => random.next() });
  const run = (input: string): Promise<string> =>
    clock.run(loop.run(input, { maxTurns: 5 })).then(
      ({ status }) => status,
      (error: unknown) => {
        const expected = error instanceof LoopError && EXPECTED_CODES.includes(error.code);
        const crash = expected ? bugBehind(error) : error;
        if (crash) faults.push(`Crash: ${(crash as Error).stack}`);
        return (error as LoopError).code;
      },
    );

  const ending = await run("Begin.");
  damageLeft = 0;
  await run("Again.");
  loop.switchModel(connect(random.pick(FORMATS), false));
  const last = await run("And once more.");
  // A damaged reply may have claimed that the window is tiny, or full.
  if (last !== "completed" && last !== "context_exceeded") faults.push(`A sound server's run ended with ${last}.`);
  await loop.close();
  await settled();
  if (clock.pending.length > 0) faults.push(`Timers are left: ${clock.pending.join(", ")} ms.`);
  if ("polluted" in {}) faults.push("A reply changed Object.prototype.");
  return { faults, damagedReplies, ending, callsRun: ran.length };
}

/** The loop would turn a client's crash into an orderly error, or retry it, so it is caught on the way. */
function watched(client: ModelClient, faults: string[]): ModelClient {
  return {
    ...client,
    async generate(request, options) {
      try {
        validateRequest(request);
      } catch (error) {
        faults.push((error as Error).message);
      }
      return client.generate(request, options).catch((error: unknown) => {
        const crash = error instanceof LoopError || options?.signal?.aborted ? bugBehind(error) : error;
        if (crash) faults.push(`Crash in the client: ${(crash as Error).stack}`);
        throw error;
      });
    },
  };
}

function bugBehind(error: unknown): Error | undefined {
  if (!(error instanceof Error)) return undefined;
  const isBug = [TypeError, RangeError, ReferenceError, SyntaxError].some((type) => error instanceof type);
  return isBug || error.message.includes("broke its contract") ? error : bugBehind(error.cause);
}
