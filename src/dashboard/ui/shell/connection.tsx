import { useEffect } from "preact/hooks";
import { Notice } from "../kit/index.ts";
import { isConnectionLost, listen } from "../lib/live.ts";

export function Connection() {
  useEffect(listen, []);
  if (!isConnectionLost.use()) return null;
  return (
    <div class="connection">
      <Notice tone="warn" title="The live connection is lost">
        What you see may be out of date. This page keeps trying; if the server has stopped, run `kerux dashboard`.
      </Notice>
    </div>
  );
}
