// What the soak measures at the end of each tenth, and how much of each counts as flat.

/** `growth` is the most that it may rise by after the warm-up, and `most` holds from the start. */
export const GAUGES = [
  { key: "heap", title: "Heap MB", growth: 3 },
  { key: "resident", title: "RSS MB", growth: 25 },
  { key: "files", title: "Files", growth: 2 },
  // Idle connections are kept for a few seconds, so their number depends on the last burst.
  { key: "sockets", title: "Sockets", growth: 25 },
  { key: "timers", title: "Timers", growth: 5 },
  { key: "handles", title: "Handles", growth: 5 },
  { key: "listeners", title: "Listeners", growth: 10 },
  { key: "wal", title: "WAL MB", most: 32 },
  { key: "logs", title: "Logs MB", most: 4 },
];

const round = (value) => Number(value.toFixed(1));

/**
 * One `{ isMet, text }` for each gauge. Growth is from the higher of the second and third tenths to the lower of the last
 * two, since a leak stays and a passing peak does not.
 */
export function judge(tenths) {
  return GAUGES.map(({ key, title, growth, most }) => {
    const values = tenths.map((tenth) => tenth[key]);
    const [what, value, limit] =
      most === undefined
        ? ["grew by", Math.min(...values.slice(-2)) - Math.max(...values.slice(1, 3)), growth]
        : ["peaked at", Math.max(...values), most];
    return { isMet: value <= limit, text: `${title} ${what} ${round(value)} (limit ${limit})` };
  });
}
