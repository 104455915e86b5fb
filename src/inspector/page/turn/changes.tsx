import type { Message, RecordedRequest } from "../../../index.js";
import type { Change, Changes as Listed, TurnReply } from "../../protocol.js";
import { plural } from "../format.js";
import { Paged } from "../ui/paged.js";
import { Empty } from "../ui/states.js";
import { Diff } from "./diff.js";
import { MessageCard, textOfMessage } from "./message.js";
import { Tools } from "./tools.js";

export function countChanges({ model, system, tools, settings, added, removed, rewritten }: Listed): number {
  return [model ?? [], system ?? [], tools, settings, added, removed, rewritten].flat().length;
}

export function Changes({ turn: { entry, changes }, request }: { turn: TurnReply; request: RecordedRequest }) {
  if (!changes)
    return (
      <Empty title="This is the first request">
        <p>There is none before it to compare it with.</p>
      </Empty>
    );
  const now = new Map(request.messages.map((message, place) => [message.id, { message, place: place + 1 }]));
  const added = changes.added.flatMap((id) => now.get(id) ?? []);
  const diff = (title: string, change: Change<string>, isCode = true) => (
    <section key={title}>
      <h3>{title}</h3>
      <Diff {...change} isCode={isCode} />
    </section>
  );
  const toolsThat = (were: "added" | "removed", tools: Listed["tools"]) =>
    tools.length > 0 && (
      <section class={`tools-${were}`}>
        <h3>
          {plural(tools.length, "tool")} {were}
        </h3>
        <Tools tools={tools.map(({ name, before, after }) => ({ name, text: before || after }))} />
      </section>
    );
  const rewrite = (earlier: Message) => {
    const { message = earlier, place } = now.get(earlier.id) ?? {};
    return diff(`Message #${place} rewritten`, { before: textOfMessage(earlier), after: textOfMessage(message) });
  };

  return (
    <>
      {entry.cacheBreak && (
        <p class="notice cache">
          <span>
            <b>Cache break.</b> {entry.cacheBreak.text}
          </span>
        </p>
      )}
      <small>
        {countChanges(changes) === 0
          ? `The request is the same as that of turn ${changes.since}.`
          : `Compared with turn ${changes.since}. The two begin with ${plural(changes.kept, "message")} in common.`}
      </small>
      {changes.model && diff("Model", changes.model)}
      {changes.system && diff("System prompt", changes.system, false)}
      {changes.settings.map((setting) => diff(`Setting ${setting.name}`, setting))}
      {toolsThat(
        "added",
        changes.tools.filter(({ before }) => !before),
      )}
      {toolsThat(
        "removed",
        changes.tools.filter(({ after }) => !after),
      )}
      <Paged items={changes.tools.filter(({ before, after }) => before && after)} size={10}>
        {(tool) => diff(`Tool ${tool.name} changed`, tool)}
      </Paged>
      <Paged items={changes.rewritten} size={5}>
        {rewrite}
      </Paged>
      {added.length > 0 && (
        <section>
          <h3>{plural(added.length, "message")} added</h3>
          <Paged items={added} size={10}>
            {({ message, place }) => <MessageCard key={message.id} message={message} place={place} change="new" />}
          </Paged>
        </section>
      )}
      {changes.removed.length > 0 && (
        <section>
          <h3>{plural(changes.removed.length, "message")} removed</h3>
          <Paged items={changes.removed} size={10}>
            {(message) => <MessageCard key={message.id} message={message} change="removed" />}
          </Paged>
        </section>
      )}
    </>
  );
}
