import { childAbort } from "../../base/abort.ts";
import { Fault } from "../../base/errors.ts";
import { LONGEST_TIMER, SECOND } from "../../base/time.ts";
import type { Scene } from "./scene.ts";
import { think } from "./think.ts";

/** `think`, which fails with `why` once it has recorded no step for `seconds`. 0 means no limit. */
export async function thinkUnlessIdle(scene: Scene, seconds: number, why: string): Promise<string> {
  if (seconds === 0) return think(scene);
  const { turn, ledger } = scene;
  const stop = childAbort(scene.signal);
  const timer = setTimeout(() => stop.abort(new Fault("permanent", why)), Math.min(LONGEST_TIMER, seconds * SECOND));
  const onStep = (id: string): unknown => id === turn.id && timer.refresh();
  ledger.on("recorded", onStep);
  try {
    return await think({ ...scene, signal: stop.signal });
  } catch (error) {
    throw stop.signal.aborted ? stop.signal.reason : error;
  } finally {
    clearTimeout(timer);
    ledger.off("recorded", onStep);
    stop.release();
  }
}
