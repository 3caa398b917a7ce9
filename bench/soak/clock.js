// Loaded with --import. The clock keeps real time, so no time limit cuts a turn short, until `skip` moves it on.
// The processes that this one starts begin at its time.

let ahead = Number(process.env.SOAK_AHEAD ?? 0);
const RealDate = Date;
const steadyNow = performance.now.bind(performance);
const now = () => RealDate.now() + ahead;
const aheadAtStart = ahead;

globalThis.Date = new Proxy(RealDate, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [now()], newTarget),
  get: (target, key) => (key === "now" ? now : target[key]),
});
performance.now = () => steadyNow() + ahead - aheadAtStart;

/** Every timer that is yet to fire, whether or not it keeps the process alive. */
export const timers = new Map();
const clear = clearTimeout;

for (const name of ["setTimeout", "setInterval"]) {
  const start = globalThis[name];
  globalThis[name] = (callback, ms = 0, ...args) => {
    let real;
    const stop = () => {
      timers.delete(timer);
      clear(real);
    };
    const fire = () => {
      if (name === "setInterval") timer.refresh();
      else stop();
      callback.apply(timer, args);
    };
    let [isHeld, isCleared] = [true, false];
    const hold = (wanted) => {
      isHeld = wanted;
      if (wanted) real.ref();
      else real.unref();
      return timer;
    };
    const timer = {
      ref: () => hold(true),
      unref: () => hold(false),
      hasRef: () => isHeld,
      refresh() {
        if (isCleared) return timer;
        clear(real);
        real = start(fire, ms);
        timers.set(timer, { due: now() + ms, fire });
        return hold(isHeld);
      },
      close() {
        isCleared = true;
        stop();
      },
    };
    return timer.refresh();
  };
}
globalThis.clearTimeout = globalThis.clearInterval = (timer) => timer?.close();

/** Each timer that falls due fires once, in order. */
export function skip(ms) {
  ahead += ms;
  process.env.SOAK_AHEAD = String(ahead);
  const due = [...timers].filter(([, { due }]) => due <= now()).sort(([, a], [, b]) => a.due - b.due);
  for (const [timer, { fire }] of due) if (timers.has(timer)) fire();
}
