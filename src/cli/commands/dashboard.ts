import { once } from "node:events";
import { formatRecord } from "../../base/log-record.ts";
import { serve } from "../../dashboard/server.ts";
import { Site } from "../../dashboard/site.ts";
import { requireHome } from "../context.ts";
import { type Options, print, remark } from "../output.ts";

export async function dashboard(options: Options & { host?: string; port?: number }): Promise<void> {
  const site = new Site(requireHome(options), (record) => remark(formatRecord(record)));
  const { listener, link } = await serve(site, options.host ?? "127.0.0.1", options.port ?? 9119);
  print(`Sign in: ${link}`, `HERMES_DASHBOARD_READY port=${new URL(listener.url).port}`);
  await Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
  await listener.close(0);
  await site.close();
}
