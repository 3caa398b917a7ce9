const BATCH = 500;

/**
 * Writes `count` ended turns straight into a ledger, the first with the id `t1` and the delivery id `d1`.
 * `vary(n)` may give a turn its own `profile`, `route`, `state` and `text`, and `part`, the state of its one reply or null.
 */
export async function addTurns(store, count, vary = () => ({})) {
  const firstAt = Date.now() - count * 1000;
  for (let from = 1; from <= count; from += BATCH) {
    const rows = { turns: [], contents: [], outbox: [] };
    for (let n = from; n <= Math.min(count, from + BATCH - 1); n++) {
      const { profile = "default", route = "r", state = "answered", text = `message ${n}`, part = "sent" } = vary(n);
      const [id, at] = [`t${n}`, firstAt + n * 1000];
      const common = { profile, deadline: at + 86_400_000, attempts: 1, needs_setup: 0 };
      rows.turns.push({
        ...{
          ...common,
          id,
          position: n,
          source: "webhook",
          route,
          kind: "agent",
          conversation: id,
          delivery_id: `d${n}`,
        },
        ...{ state, epoch: 1, crashes: 0, retries: 0, received_at: at, finished_at: at + 500 },
      });
      const request = { text, notices: [], skills: [], skillsRequired: false, targets: [], origin: {} };
      rows.contents.push({
        turn_id: id,
        payload: Buffer.from(JSON.stringify({ message: text })),
        request: JSON.stringify(request),
      });
      if (state !== "answered" || part === null) continue;
      const reply = { target: '{"channel":"log","address":{}}', body: '"ok"', lane: "log", state: part };
      rows.outbox.push({ ...common, ...reply, turn_id: id, target_index: 0, part: 1, part_count: 1 });
    }
    await store.write(async (tx) => {
      for (const [table, values] of Object.entries(rows))
        if (values.length > 0) await tx.insertInto(table).values(values).execute();
    });
  }
}
