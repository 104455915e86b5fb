import { useRef } from "preact/hooks";
import { useKeys } from "./keys.js";
import { Icon } from "./ui/icon.js";

const SHORTCUTS = {
  Move: [
    ["j k", "Next or previous row"],
    ["g G", "First turn, or follow the latest"],
    ["b B", "Next or previous cache break"],
    ["t", "Go to a turn by its number"],
    ["/", "Search the sessions, or the request"],
    ["u", "Up to the parent, or to the sessions"],
  ],
  View: [
    ["1 2 3 4", "Reply, request, changes, JSON"],
    ["e", "Side effects, or the timeline"],
    ["z", "Zoom the chart of a long session"],
    ["y", "Copy a link to this turn"],
    ["d", "Light or dark"],
    ["?", "This help"],
  ],
} as const;

export function Help() {
  const dialog = useRef<HTMLDialogElement>(null);
  const open = () => dialog.current?.showModal();
  useKeys({ "?": open });
  return (
    <>
      <button type="button" class="quiet" title="Keyboard (?)" aria-label="Keyboard shortcuts" onClick={open}>
        <Icon name="keyboard" />
      </button>
      <dialog ref={dialog} class="help" aria-labelledby="help-title" closedby="any">
        <div class="bar">
          <h2 id="help-title">Keyboard shortcuts</h2>
          <button type="button" onClick={() => dialog.current?.close()}>
            Close
          </button>
        </div>
        <div class="columns">
          {Object.entries(SHORTCUTS).map(([title, rows]) => (
            <section key={title}>
              <h3>{title}</h3>
              {rows.map(([keys, meaning]) => (
                <p key={keys}>
                  <span>{meaning}</span>
                  {keys.split(" ").map((key) => (
                    <kbd key={key}>{key}</kbd>
                  ))}
                </p>
              ))}
            </section>
          ))}
        </div>
      </dialog>
    </>
  );
}
