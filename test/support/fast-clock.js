// Loaded into a gateway with --import. Its clock then runs CLOCK_SPEED times as fast, from CLOCK_AHEAD ms ahead.
const speed = Number(process.env.CLOCK_SPEED ?? 1);
const ahead = Number(process.env.CLOCK_AHEAD ?? 0);
const { now } = Date;
const start = now();

Date.now = () => Math.floor(start + ahead + (now() - start) * speed);

for (const name of ["setTimeout", "setInterval"]) {
  const real = globalThis[name];
  globalThis[name] = (callback, ms = 0, ...args) =>
    real(callback, Math.max(name === "setInterval" ? 20 : 0, ms / speed), ...args);
}
