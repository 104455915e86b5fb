import { useState } from "preact/hooks";
import { LongText } from "../ui/long-text.js";

/** Tools by name. Choosing one shows its definition. */
export function Tools({ tools }: { tools: readonly { name: string; text: string }[] }) {
  const [openName, setOpenName] = useState<string>();
  const open = tools.find(({ name }) => name === openName);
  return (
    <>
      <div class="bar wrap">
        {tools.map(({ name }) => (
          <button
            key={name}
            type="button"
            class="mono"
            aria-expanded={name === openName}
            onClick={() => setOpenName(name === openName ? undefined : name)}
          >
            {name}
          </button>
        ))}
      </div>
      {open && (
        <div key={open.name} class="card tool">
          <LongText text={open.text} isCode isOpen />
        </div>
      )}
    </>
  );
}
