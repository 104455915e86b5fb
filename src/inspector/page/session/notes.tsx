// One-line remarks on a turn or a call, the same in the timeline and in the turn's pane.
import type { Approval, Pause, Retry, SubAgent } from "../../protocol.js";
import { dollars, duration, plural, tokens, words } from "../format.js";
import { href, type Route } from "../route.js";
import { Badge } from "../ui/badge.js";
import { Icon } from "../ui/icon.js";

const DECISIONS: Record<Approval["decision"], string> = {
  waiting: "Waits for approval",
  approved: "Approved",
  edited: "Approved with other arguments",
  denied: "Denied",
  unanswered: "The approval got no answer",
};

export function RetryNote({ retry: { kind, message, delayMs } }: { retry: Retry }) {
  return (
    <span class="note warn-text">
      <Icon name="retry" />
      <span>
        Retry{delayMs > 0 && ` after ${duration(delayMs)}`} ({words(kind)}): {message}
      </span>
    </span>
  );
}

export function ApprovalNote({ approval: { decision, durationMs } }: { approval: Approval }) {
  return (
    <span class="note">
      <Icon name="person" />
      <span>
        {DECISIONS[decision]}
        {durationMs !== undefined && ` after ${duration(durationMs)}`}
      </span>
    </span>
  );
}

export function PauseNote({ pause: { durationMs } }: { pause: Pause }) {
  return (
    <span class="note">
      <Icon name="pause" />
      <span>Paused{durationMs !== undefined && ` for ${duration(durationMs)}`}</span>
    </span>
  );
}

export function SubAgentLink({ route: { sample, session }, agent }: { route: Route; agent: SubAgent }) {
  const { usage, turns, status } = agent;
  const cost = usage.usd === undefined ? `${tokens(usage)} tokens` : dollars(usage.usd);
  return (
    <a class="note link" href={href({ sample, session, agent: agent.agent })}>
      <Icon name="branch" />
      <span>
        {agent.isProgram ? `Program: ${plural(turns, "step")}` : `Sub-agent: ${plural(turns, "turn")}, ${cost}`}
      </span>
      {status !== "completed" && <Badge status={status} />}
    </a>
  );
}
