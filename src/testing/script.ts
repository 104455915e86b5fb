// Which reply of a scripted client's list a request gets: the next one, unless a crash test knows better.
import type { ModelRequest } from "../core/model.js";

export interface Script {
  readonly replies: readonly unknown[];
  used: number;
}

/** Gives a place in the list. */
type Dealer = (script: Script) => number;

/** By request and by signal, since a wrapper around the client may replace either. */
const dealers = new WeakMap<object, Dealer>();

export function setDealer(request: ModelRequest, signal: AbortSignal, dealer: Dealer): void {
  dealers.set(request, dealer).set(signal, dealer);
}

export function nextPlace(script: Script, request: ModelRequest, signal: AbortSignal | undefined): number {
  const dealer = dealers.get(request) ?? (signal && dealers.get(signal));
  return dealer ? dealer(script) : script.used++;
}
