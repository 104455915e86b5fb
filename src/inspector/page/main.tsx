import { render } from "preact";

render(<h1>steadyloop inspector</h1>, document.body);
