// What a host may do to a run in flight, at any moment: from inside a callback, a few promise jobs on, or later.
import { type App, attempt } from "./app.js";
import { ASIDE, ON_PURPOSE } from "./facts.js";
import type { Injected } from "./faults.js";
import { faultyModel } from "./model.js";

interface Meddling {
  readonly kind: Injected;
  /** The chance, when the host meddles at all, that it goes through with this. */
  readonly share: number;
  readonly possible?: (app: App) => boolean;
  readonly stops?: boolean;
  act(app: App): unknown;
}

const MEDDLINGS: readonly Meddling[] = [
  { kind: "crash elsewhere", share: 0.25, possible: (app) => app.stored, act: ({ life }) => life.crash() },
  { kind: "cancel", share: 0.2, stops: true, act: ({ loop }) => loop.cancel() },
  {
    kind: "abort",
    share: 0.15,
    stops: true,
    possible: (app) => app.controller !== undefined,
    act: ({ controller }) => controller?.abort(ON_PURPOSE),
  },
  {
    kind: "finalize in flight",
    share: 0.06,
    stops: true,
    act: ({ life, loop, asides }) => asides.push(attempt(life, "finalize", () => loop.finalize(new Error(ON_PURPOSE)))),
  },
  {
    kind: "close in flight",
    share: 0.06,
    stops: true,
    act: (app) => app.asides.push(app.close()),
  },
  {
    kind: "steering",
    share: 0.8,
    act({ life, loop }) {
      const taboo = life.taboo("input is taboo", 0.3);
      const text = `${taboo ? ASIDE : "Guidance"} ${life.world.serial()}${taboo}`;
      if (loop.steering.push(text) && !taboo) life.record({ type: "steer", text });
    },
  },
  {
    kind: "model is switched",
    share: 0.15,
    act: ({ life, loop, window }) => loop.switchModel(faultyModel(life, "other", window)),
  },
  {
    kind: "run while busy",
    share: 0.1,
    act: ({ life, loop, asides }) =>
      asides.push(attempt(life, "run while busy", () => loop.run("Too soon", { context: life }))),
  },
];

export function meddleWith(app: App): void {
  const { life } = app;
  const { random, world } = life;
  life.onMoment = () => {
    if (!random.chance(0.06)) return;
    const meddling = random.pick(MEDDLINGS);
    if (!world.wants(meddling.kind, meddling.share)) return;
    if (random.chance(0.3)) meddle(app, meddling);
    else void life.dawdle(1_000).then(() => meddle(app, meddling));
  };
}

function meddle(app: App, { kind, possible, stops, act }: Meddling): void {
  const { life } = app;
  if (!life.alive || life.world.calm || !app.inFlight || app.closed || possible?.(app) === false) return;
  life.count(kind);
  if (stops) life.record({ type: "stop" });
  act(app);
}
