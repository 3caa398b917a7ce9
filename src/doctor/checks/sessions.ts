import { UserError } from "../../base/errors.ts";
import { formatJson, type JsonObject, parseJson } from "../../base/json.ts";
import { maskAssignments, maskKeyShapes } from "../../base/secrets.ts";
import { oneLine, plural } from "../../base/text.ts";
import {
  deleteSessions,
  emptySessions,
  nameSessions,
  readRouteIndex,
  readRoutes,
  routesFile,
  sessionFate,
  stateDatabase,
  untitledSessions,
} from "../../hermes/sessions.ts";
import { rows } from "../../store/inspect.ts";
import { some } from "../evidence/quote.ts";
import { sqlRepair } from "../repairs/database.ts";
import { whatToStop } from "../repairs/in-use.ts";
import { textRepair } from "../repairs/text.ts";
import type { Check, Observation } from "../types.ts";

export const sessionRoutes: Check = {
  name: "session routes",
  ids: ["sessions.stale_route", "sessions.index_invalid"],
  blocking: true,
  run(profile) {
    const file = routesFile(profile.home);
    const database = stateDatabase(profile.home);
    try {
      readRouteIndex(profile.home);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return [{ id: "sessions.index_invalid", subject: "sessions.json", evidence: [error.message] }];
    }
    const routes = profile.readState((db) =>
      readRoutes(profile.home, db).map((route) => ({ ...route, fate: sessionFate(db, route.sessionId) })),
    );

    return (["table", "file"] as const).flatMap((place): Observation[] => {
      const stale = routes?.filter(({ fate, keptIn }) => fate !== "open" && keptIn === place) ?? [];
      if (stale.length === 0) return [];
      const source = place === "file" ? file : `${database} (gateway_routing, which sessions.json mirrors)`;
      const summary = `Remove ${plural(stale.length, "stale route")} from ${source}`;
      const repair =
        place === "file"
          ? textRepair(file, summary, (text) => {
              const entries = parseJson(text) as JsonObject;
              for (const { key } of stale) entries.delete(key);
              return formatJson(entries);
            })
          : sqlRepair(database, profile, summary, (db) => {
              const query =
                "DELETE FROM gateway_routing WHERE session_key = ? AND json_extract(entry_json, '$.session_id') = ?";
              for (const { key, sessionId } of stale) rows(db, query, key, sessionId);
            });
      const evidence = some(
        stale.map(
          ({ key, sessionId, fate }) =>
            `${source}: ${key} leads to session ${sessionId}, which ${fate === "gone" ? "is gone" : "has ended"}`,
        ),
      );
      // A gateway holds its routes in memory, and would write them back.
      return [
        {
          id: "sessions.stale_route",
          subject: place,
          evidence,
          repair: { ...repair, obstacle: () => whatToStop(file, [profile]) },
        },
      ];
    });
  },
};

export const sessionClutter: Check = {
  name: "empty and untitled sessions",
  ids: ["sessions.empty", "sessions.untitled"],
  blocking: true,
  run(profile) {
    const { home } = profile;
    const file = stateDatabase(home);
    const [empty = [], untitled = []] =
      profile.readState((db) => [emptySessions(home, db), untitledSessions(db)]) ?? [];
    const reading = profile.reading();
    const mask = "settings" in reading ? reading.settings.mask : String;
    const toTitle = (text: string): string => oneLine(maskAssignments(maskKeyShapes(mask(text))));
    const found: Observation[] = [];
    // Each repair looks again inside its transaction, because a running gateway may have used a session meanwhile.
    if (empty.length > 0) {
      const repair = sqlRepair(file, profile, `Delete ${plural(empty.length, "empty session")}`, (db) =>
        deleteSessions(db, emptySessions(home, db)),
      );
      found.push({
        id: "sessions.empty",
        subject: "state.db",
        evidence: [`${file}: ${plural(empty.length, "session")}: ${some(empty).join(", ")}`],
        repair,
      });
    }
    if (untitled.length > 0) {
      const repair = sqlRepair(file, profile, `Name ${plural(untitled.length, "session")}`, (db) =>
        nameSessions(db, untitledSessions(db), toTitle),
      );
      found.push({
        id: "sessions.untitled",
        subject: "state.db",
        evidence: [`${file}: ${plural(untitled.length, "session")}: ${some(untitled).join(", ")}`],
        repair,
      });
    }
    return found;
  },
};
