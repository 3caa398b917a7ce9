import { plural } from "../../base/text.ts";
import { askForRestart, awaitReturn, type Desk } from "../../health/service/wishes.ts";
import type { Handler } from "./types.ts";

export const restart: Handler = async ({ turn, journal, ledger, setup: { home }, signal }) => {
  const desk: Desk = { home, db: ledger.store.read, write: (work) => journal.write(work), signal };
  const wish = await askForRestart(desk, { turnId: turn.id });
  if (wish.state === "done") return { reply: "The gateway has restarted." };
  if (wish.after && (wish.nodes ?? 1) > 1)
    return { reply: `Restarting the ${wish.nodes} nodes, one at a time. The others answer meanwhile.` };
  if (wish.after) {
    const wait = wish.others ? ` after ${plural(wish.others, "running turn")}, within about a minute` : "";
    return { reply: `Restarting${wait}. Messages that come meanwhile are answered afterwards.` };
  }
  await awaitReturn(desk, wish);
  return { reply: "The gateway is back." };
};
