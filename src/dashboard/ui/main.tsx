import { render } from "preact";
import { me } from "./lib/api.ts";
import { begin, refusal, tokenIn } from "./shell/session.ts";
import { Shell } from "./shell/shell.tsx";
import { SignIn } from "./shell/sign-in.tsx";

function App() {
  const known = me.use();
  const problem = refusal.use();
  if (known?.session) return <Shell />;
  return known || problem ? <SignIn /> : null;
}

// A link pasted into the address bar of an open page changes only the fragment.
addEventListener("hashchange", () => void (tokenIn(location.hash) && begin()));
void begin();
render(<App />, document.body.appendChild(document.createElement("div")));
