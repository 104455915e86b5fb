import { useLayoutEffect, useRef } from "preact/hooks";
import { useKeys } from "../keys.js";

interface Props {
  readonly label: string;
  readonly value: string;
  /** Takes the focus as it appears. */
  readonly isWanted?: boolean;
  onInput(text: string): void;
  onEnter?(): void;
}

export function Search({ label, value, isWanted, onInput, onEnter }: Props) {
  const input = useRef<HTMLInputElement>(null);
  const focus = () => input.current?.select();
  useKeys({ "/": focus });
  useLayoutEffect(() => (isWanted ? focus() : undefined), []);
  return (
    <label class="search">
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key === "Escape") event.currentTarget.blur();
          if (event.key !== "Enter") return;
          // Or the same key press would follow the link that takes the focus.
          event.preventDefault();
          onEnter?.();
        }}
      />
      <kbd>/</kbd>
    </label>
  );
}
