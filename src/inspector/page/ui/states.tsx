// What stands in for content that is on its way, missing or out of reach.
import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { Icon } from "./icon.js";

export function Loading({ what }: { what: string }) {
  return (
    <p class="loading" role="status">
      Loading {what}…
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Failure({ message, retry }: { message: string; retry?: () => void }) {
  return (
    <div class="notice bad" role="alert">
      <Icon name="warning" />
      <span>{message}</span>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

/** Keeps a fault in drawing one part from blanking the whole page. */
export function Boundary({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary();
  return error ? <Failure message={`This could not be shown: ${error}`} retry={retry} /> : children;
}
