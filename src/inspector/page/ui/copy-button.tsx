import { useEffect, useState } from "preact/hooks";
import { useKeys } from "../keys.js";

export function CopyButton({ label, text, shortcut }: { label: string; text: () => string; shortcut?: string }) {
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => {
    const timer = outcome && setTimeout(() => setOutcome(undefined), 1500);
    return () => clearTimeout(timer);
  }, [outcome]);
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text());
      setOutcome("Copied");
    } catch {
      setOutcome("The browser refused");
    }
  }
  useKeys(shortcut ? { [shortcut]: copy } : {});
  return (
    <button type="button" aria-live="polite" onClick={copy}>
      {outcome ?? label}
    </button>
  );
}
