import type { Call, TurnReply } from "../../protocol.js";
import { duration } from "../format.js";
import { href, type Route } from "../route.js";
import { ApprovalNote, RetryNote, SubAgentLink } from "../session/notes.js";
import { Badge } from "../ui/badge.js";
import { LongText } from "../ui/long-text.js";
import { Paged } from "../ui/paged.js";
import { Empty } from "../ui/states.js";
import { argumentsOf, Parts, textOfPart } from "./message.js";

const reveal = (card: Element | null) => card?.scrollIntoView({ block: "nearest" });

/** What the model said, and what came of each of its calls. */
export function Reply({ route, turn: { entry, reply, calls } }: { route: Route; turn: TurnReply }) {
  const said = reply?.parts.filter(({ type }) => type !== "tool_call") ?? [];
  const asked = new Map(reply?.parts.flatMap((part) => (part.type === "tool_call" ? [[part.callId, part.input]] : [])));
  return (
    <>
      {entry.isRewound && <p class="notice">A rewind took this turn out of the conversation.</p>}
      {entry.cacheBreak && (
        <p class="notice cache">
          <span>
            <b>Cache break.</b> {entry.cacheBreak.text}
          </span>
          <a class="link" href={href({ ...route, tab: "changes" })}>
            See what changed
          </a>
        </p>
      )}
      {entry.retries.map((retry, place) => (
        <RetryNote key={place} retry={retry} />
      ))}
      {!reply && <Empty title={entry.status === "waiting" ? "Waiting for the model" : "This request got no reply"} />}
      {reply?.parts.length === 0 && <Empty title="The reply was empty" />}
      <Parts parts={said} />
      <Paged items={entry.calls} size={30}>
        {(call) => (
          <CallCard
            key={call.callId}
            route={route}
            call={call}
            asked={asked.get(call.callId)}
            whole={calls.find(({ callId }) => callId === call.callId)}
          />
        )}
      </Paged>
    </>
  );
}

/** JSON would put a script or a file on one line of escapes, so such arguments are listed with their text as it is. */
function readable(input: unknown): string {
  const fields = Object.entries(typeof input === "object" && !Array.isArray(input) ? (input ?? {}) : {});
  const hasLines = (value: unknown) => typeof value === "string" && value.includes("\n");
  if (!fields.some(([, value]) => hasLines(value))) return argumentsOf(input);
  return fields
    .map(
      ([name, value]) =>
        `${name}:${hasLines(value) ? `\n${value}`.replaceAll("\n", "\n  ") : ` ${argumentsOf(value)}`}`,
    )
    .join("\n");
}

interface CallProps {
  readonly route: Route;
  readonly call: Call;
  /** The model's own arguments. */
  readonly asked: unknown;
  readonly whole: TurnReply["calls"][number] | undefined;
}

function CallCard({ route, call, asked, whole }: CallProps) {
  const isLinked = route.call === call.callId || route.call?.startsWith(`${call.callId}/`);
  const [wanted, ran] = [readable(asked), readable(whole ? whole.input : asked)];
  const field = (label: string, text: string) => (
    <div class="field">
      <small>{label}</small>
      <LongText text={text} isCode />
    </div>
  );
  return (
    <article ref={isLinked ? reveal : undefined} class={`card call ${call.status} ${isLinked ? "linked" : ""}`}>
      <header class="bar">
        <b class="mono clip" title={call.callId}>
          {call.name}
        </b>
        <small class="grow">
          {[call.readOnly && "read-only", call.isBackground && "background"].filter(Boolean).join(", ")}
        </small>
        {call.durationMs !== undefined && <small>{duration(call.durationMs)}</small>}
        <Badge status={call.status} />
      </header>
      {wanted !== ran && field("Asked for", wanted)}
      {field(wanted === ran ? "Input" : "Ran with", ran)}
      {call.approval && <ApprovalNote approval={call.approval} />}
      {call.retries.map((retry, place) => (
        <RetryNote key={place} retry={retry} />
      ))}
      <Paged items={call.agents} size={20}>
        {(agent) => <SubAgentLink key={agent.agent} route={route} agent={agent} />}
      </Paged>
      {whole?.result && field("Result", whole.result.content.map(textOfPart).join("\n"))}
    </article>
  );
}
