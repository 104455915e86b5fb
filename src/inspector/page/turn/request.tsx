import type { ComponentProps } from "preact";
import { useMemo } from "preact/hooks";
import type { RecordedRequest } from "../../../index.js";
import { count, json, plural } from "../format.js";
import { LongText, patternOf, Sought } from "../ui/long-text.js";
import { Paged } from "../ui/paged.js";
import { Search } from "../ui/search.js";
import { Empty } from "../ui/states.js";
import { MessageCard, textOfMessage } from "./message.js";
import { Tools } from "./tools.js";

interface Props {
  readonly request: RecordedRequest;
  /** The ids of the messages that are new in this turn. */
  readonly added: readonly string[] | undefined;
  readonly search: Omit<ComponentProps<typeof Search>, "label">;
}

/** All that the model saw, in the order in which it saw it. A search leaves only what matches. */
export function Request({ request, added, search }: Props) {
  const { model, system, settings, strictTools, outputSchema } = request;
  const sought = useMemo(() => patternOf(search.value), [search.value]);
  const messages = useMemo(
    () =>
      request.messages
        .map((message, place) => ({ message, place: place + 1 }))
        .filter(({ message }) => !sought || sought.test(textOfMessage(message))),
    [request, sought],
  );
  const tools = request.tools
    .map(({ name, description, inputSchema }) => ({ name, text: `${description}\n\n${json(inputSchema)}` }))
    .filter(({ name, text }) => !sought || sought.test(`${name}\n${text}`));
  const showsSystem = system !== undefined && (!sought || sought.test(system));
  const isNew = new Set(added);
  const chosen = Object.entries({ model, ...settings, strictTools }).filter(([, value]) => value !== undefined);

  return (
    <Sought.Provider value={sought}>
      <div class="bar wrap">
        <span class="bar wrap grow">
          {chosen.map(([name, value]) => (
            <span key={name} class="setting mono">
              <small>{name}</small> {typeof value === "string" ? value : JSON.stringify(value)}
            </span>
          ))}
        </span>
        <Search label="Find in this request" {...search} />
      </div>
      {showsSystem && (
        <section>
          <h3>System prompt</h3>
          <div class="card">
            <LongText text={system} />
          </div>
        </section>
      )}
      {tools.length > 0 && (
        <section>
          <h3>{plural(tools.length, "tool")}</h3>
          <Tools tools={tools} />
        </section>
      )}
      {outputSchema && !sought && (
        <details class="card">
          <summary>Output schema</summary>
          <LongText text={json(outputSchema)} isCode />
        </details>
      )}
      {messages.length > 0 && (
        <section>
          <h3>
            {sought && `${count(messages.length)} of `}
            {plural(request.messages.length, "message")}
          </h3>
          <Paged items={messages} size={20} fromEnd>
            {({ message, place }) => (
              <MessageCard
                key={message.id}
                message={message}
                place={place}
                change={isNew.has(message.id) ? "new" : undefined}
              />
            )}
          </Paged>
        </section>
      )}
      {sought && !showsSystem && tools.length + messages.length === 0 && (
        <Empty title="Not in this request">
          <p>The system prompt, the tools and the messages do not have this text.</p>
        </Empty>
      )}
    </Sought.Provider>
  );
}
