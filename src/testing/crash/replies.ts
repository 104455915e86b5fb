// Keeps a scripted client's list in step with the journal: a reply is used up only once the store has what came of it.
import type { Session } from "../../session/session.js";
import type { Script } from "../script.js";
import type { Ledger } from "./ledger.js";

interface Dealt {
  readonly script: Script;
  readonly place: number;
  readonly sessionId: string;
  readonly agent: string | undefined;
  readonly position: number;
}

export class Replies {
  readonly #dealt: Dealt[] = [];
  /** Each list that has been used, with the one whose place it has taken over, or else itself. */
  readonly #originals = new Map<Script, Script>();
  #beforeCrash: readonly Dealt[] = [];
  #lost: Dealt[] = [];

  /** For a request that goes out now. */
  dealerFor({ state: { sessionId, agent, position } }: Session): (script: Script) => number {
    return (given) => {
      const script = this.#originals.get(given) ?? this.#madeAgain(given, sessionId, agent) ?? given;
      this.#originals.set(given, script);
      const index = this.#lost.findIndex((lost) => lost.script === script && lost.sessionId === sessionId);
      const place = index < 0 ? script.used++ : (this.#lost.splice(index, 1)[0] as Dealt).place;
      this.#dealt.push({ script, place, sessionId, agent, position });
      return place;
    };
  }

  afterCrash(ledger: Ledger): void {
    this.#beforeCrash = [...this.#dealt];
    this.#lost = this.#dealt.filter(({ sessionId, position }) => !ledger.isAnswered(sessionId, position));
  }

  /** The new process may make its client anew, as a tool that runs a sub-agent does. */
  #madeAgain({ replies }: Script, sessionId: string, agent: string | undefined): Script | undefined {
    return this.#beforeCrash.find(
      (old) =>
        old.sessionId === sessionId &&
        old.agent === agent &&
        JSON.stringify(old.script.replies) === JSON.stringify(replies),
    )?.script;
  }
}
