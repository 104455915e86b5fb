import { render } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { Header } from "./header.js";
import { href, type Route, useRoute } from "./route.js";
import { Session } from "./session/session.js";
import { Sessions } from "./sessions.js";
import { Boundary } from "./ui/states.js";

/** The list as it was left, so that going back to it keeps the search. */
let list: Route = {};

function App() {
  const route = useRoute();
  const { session, agent, sample } = route;
  if (session === undefined) list = route;

  useLayoutEffect(() => {
    document.title = [route.turn && `Turn ${route.turn}`, session, "steadyloop inspector"].filter(Boolean).join(" · ");
  });
  return (
    <>
      <Header route={route} list={list} />
      <Boundary key={href({ session, agent, sample })}>
        {session === undefined ? <Sessions route={route} /> : <Session route={{ ...route, session }} list={list} />}
      </Boundary>
    </>
  );
}

render(<App />, document.body);
