import type { ComponentChildren } from "preact";
import { href, type Route, select } from "../route.js";
import { CopyButton } from "../ui/copy-button.js";

interface Props {
  readonly route: Route;
  readonly title: string;
  readonly detail: readonly (string | undefined)[];
  readonly link: Route;
  readonly children?: ComponentChildren;
}

export function PaneHead({ route, title, detail, link, children }: Props) {
  const address = () => new URL(href(link), location.href).href;
  return (
    <div class="bar pane-head">
      <a class="button narrow-only" href={href(select(route, {}))} aria-label="Back to the list">
        Back
      </a>
      <h2 class="clip">{title}</h2>
      <small class="clip grow">{detail.filter(Boolean).join(" · ")}</small>
      <CopyButton label="Copy link" shortcut="y" text={address} />
      {children}
    </div>
  );
}
