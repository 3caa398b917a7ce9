import type { Progress } from "../base/steps.ts";
import type { Cluster } from "../store/cluster.ts";
import type { Ledger } from "./ledger.ts";
import { plainRequest } from "./posts.ts";
import type { Claim } from "./types.ts";

type News = { started: Claim } | { turnId: string; progress: Progress; at: number } | { ended: string };

/**
 * Passes a ledger's signals between nodes, for the turns that someone is watching: the node that holds the caller's
 * stream, or that shows "typing", is often not the one that runs the turn. Returns a function that stops it.
 */
export function relaySignals(ledger: Ledger, cluster: Cluster): () => void {
  const topic = `turns/${ledger.profile}`;
  const ours = new Set<string>();
  let isRepeating = false;
  const tell = (news: News): void => cluster.broadcast(topic, news);

  const onStarted = ({ turn, request }: Claim): void => {
    if (isRepeating || !(request.watched || request.audience)) return;
    ours.add(turn.id);
    const { targets, origin, audience } = request;
    tell({ started: { turn, request: { ...plainRequest("", targets), origin, audience } } });
  };
  const onProgress = (turnId: string, progress: Progress): void => {
    if (!isRepeating && ours.has(turnId)) tell({ turnId, progress, at: Date.now() });
  };
  const onChanged = (turnId = ""): void => {
    if (!isRepeating && ours.delete(turnId)) tell({ ended: turnId });
  };
  const stopListening = cluster.onBroadcast(topic, (data) => {
    const news = data as News;
    isRepeating = true;
    try {
      if ("started" in news) ledger.emit("started", news.started);
      else if ("ended" in news) ledger.emit("changed", news.ended);
      else ledger.emit("progress", news.turnId, news.progress, news.at);
    } finally {
      isRepeating = false;
    }
  });

  ledger.on("started", onStarted).on("progress", onProgress).on("changed", onChanged);
  return () => {
    stopListening();
    ledger.off("started", onStarted).off("progress", onProgress).off("changed", onChanged);
  };
}
