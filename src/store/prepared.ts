import type { Compilable, CompiledQuery, RawBuilder } from "kysely";
import { memoize } from "../base/records.ts";
import type { Db } from "./store.ts";

/** Stands for one of the values while the query is built. */
class Slot {
  constructor(readonly name: string) {}
}

/**
 * For the queries that every turn makes, since building one costs as much as running it. `build` runs once for each
 * connection, with stand-ins: it may only put its values into the query, and every call must give the same keys.
 */
export function prepared<Values extends object, Row = unknown>(
  build: (values: Values, db: Db) => Compilable<Row> | RawBuilder<Row>,
): (db: Db, values: Values) => Promise<Row[]> {
  const cacheOf = memoize((_: Db): { query?: CompiledQuery<Row> } => ({}));
  return async (db, values) => {
    const cache = cacheOf(db);
    if (!cache.query) {
      const slots = Object.fromEntries(Object.keys(values).map((name) => [name, new Slot(name)]));
      cache.query = build(slots as Values, db).compile(db);
    }
    const parameters = cache.query.parameters.map((given) =>
      given instanceof Slot ? (values[given.name as keyof Values] ?? null) : given,
    );
    return (await db.executeQuery<Row>({ ...cache.query, parameters })).rows;
  };
}
