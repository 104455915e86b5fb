import { useKeys } from "./keys.js";
import { Icon } from "./ui/icon.js";

const KEY = "steadyloop-inspector-theme";
const { dataset } = document.documentElement;

// A browser may refuse storage. The choice then lasts until the next reload.
try {
  dataset.theme = localStorage.getItem(KEY) ?? "";
} catch {}

/** Switching back to the system's theme forgets the choice, so that the page follows the system again. */
function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (dataset.theme || system) === "dark" ? "light" : "dark";
  dataset.theme = next === system ? "" : next;
  try {
    localStorage.setItem(KEY, dataset.theme);
  } catch {}
}

export function ThemeButton() {
  useKeys({ d: switchTheme });
  return (
    <button type="button" class="quiet" title="Light or dark (d)" aria-label="Light or dark" onClick={switchTheme}>
      <Icon name="theme" />
    </button>
  );
}
