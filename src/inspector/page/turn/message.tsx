// Messages and their parts, as text. Media is described and never loaded, and an address is never a link.
import type { Message, Part } from "../../../index.js";
import { json, short } from "../format.js";
import { LongText } from "../ui/long-text.js";
import { Paged } from "../ui/paged.js";

export function textOfPart(part: Part): string {
  switch (part.type) {
    case "text":
    case "reasoning":
      return part.text;
    case "tool_call":
      return argumentsOf(part.input);
    case "tool_result":
      return part.content.map(textOfPart).join("\n");
    case "provider_tool":
      return json({ input: part.input, result: part.result });
    case "source":
      return [part.title, part.url].filter(Boolean).join("\n");
    case "image":
    case "file": {
      const where = part.url ?? `${short(part.data.length * 0.75)} bytes`;
      return `[${[part.type, "name" in part && part.name, part.mediaType, where].filter(Boolean).join(", ")}]`;
    }
    default:
      return json(part);
  }
}

export function argumentsOf(input: unknown): string {
  const line = JSON.stringify(input) ?? "";
  return line.length <= 80 ? line : json(input);
}

export function labelOfPart(part: Part): string | undefined {
  if (part.type === "tool_call") return `calls ${part.name}`;
  if (part.type === "tool_result") return `${part.isError ? "error" : "result"} of ${part.name}`;
  if (part.type === "provider_tool") return `the provider ran ${part.name}`;
  return part.type === "reasoning" || part.type === "source" ? part.type : undefined;
}

export function textOfMessage({ parts }: Message): string {
  return parts.flatMap((part) => [labelOfPart(part) ?? [], textOfPart(part)].flat()).join("\n");
}

export function Parts({ parts }: { parts: readonly Part[] }) {
  return (
    <Paged items={parts.map((part, place) => ({ part, place, label: labelOfPart(part) }))} size={20}>
      {({ part, place, label }) => (
        <div key={place} class={`part ${part.type}`}>
          {label && <small class={"isError" in part && part.isError ? "bad-text" : undefined}>{label}</small>}
          <LongText text={textOfPart(part)} isCode={part.type !== "text" && part.type !== "reasoning"} />
        </div>
      )}
    </Paged>
  );
}

export function MessageCard({
  message,
  place,
  change,
}: {
  message: Message;
  place?: number;
  change?: "new" | "removed";
}) {
  const source = message.fromHost ? undefined : message.metadata?.source;
  return (
    <article class={`message ${change ?? ""}`}>
      <header title={message.id}>
        <b class={message.role}>{message.role}</b>
        {typeof source === "string" && <small class="clip">{source}</small>}
        <small>{[place && `#${place}`, change].filter(Boolean).join(" ")}</small>
      </header>
      <div class="parts">
        <Parts parts={message.parts} />
      </div>
    </article>
  );
}
