import { render } from "preact";

render(<h1>Kerux</h1>, document.body);
