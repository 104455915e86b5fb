import type { Approval, ApprovalHandler } from "../../index.js";
import type { Agent } from "../setup/agent.js";
import { grantText } from "../setup/grants.js";
import { visible } from "../terminal/escapes.js";
import { approvalText } from "../view/approval.js";
import type { Console } from "../view/console.js";
import { errorText } from "../view/error-text.js";

/** The question shows all of what it offers, and must fit the screen. */
const MAX_OFFER_CHARS = 160;

/** Prepares the question, and returns the function that asks it. */
export async function questionAbout(
  call: Parameters<ApprovalHandler>[0],
  { project, grants }: Agent,
  terminal: Console,
): Promise<() => Promise<Approval | undefined>> {
  const { paint } = terminal.output;
  const details = await approvalText(call, project, paint);
  const grant = grants.offerFor(call);
  const offer = grant && visible(grantText(grant)).replace(/\s/g, " ");
  return async () => {
    const answer = await terminal.ask(
      details,
      offer && offer.length <= MAX_OFFER_CHARS ? offer : undefined,
      call.signal,
    );
    if (answer !== "always") return answer;
    try {
      if (grant) await grants.add(grant);
    } catch (error) {
      terminal.print(paint("yellow", `! That could not be kept, so it holds for this call alone. ${errorText(error)}`));
    }
    return true;
  };
}
