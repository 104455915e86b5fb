import { Help } from "./help.js";
import { href, type Route } from "./route.js";
import { ThemeButton } from "./theme.js";
import { Icon } from "./ui/icon.js";

export function Header({ route, list }: { route: Route; list: Route }) {
  const { session, agent, sample } = route;
  return (
    <header class="top">
      <a class="brand" href={href({})} aria-label="steadyloop inspector">
        <Icon name="loop" />
        <span class="wide-only">steadyloop</span>
      </a>
      <nav class="crumbs" aria-label="Breadcrumb">
        <a href={href(list)}>Sessions</a>
        {session !== undefined && (
          <a class="mono" href={href({ sample, session })}>
            {session}
          </a>
        )}
        {agent !== undefined && <span title={agent}>Sub-agent</span>}
      </nav>
      <ThemeButton />
      <Help />
    </header>
  );
}
