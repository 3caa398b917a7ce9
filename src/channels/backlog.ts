import type { ChannelProfile } from "./inlet.ts";

/** Opens the incident of a message that found no room, and returns its evidence. The gateway's upkeep resolves it. */
export function reportFullBacklog({ settings, monitor }: ChannelProfile): string {
  const evidence = `${settings.config.gateway.max_backlog} messages are unfinished (gateway.max_backlog)`;
  monitor.raise({ finding: "storage.backlog_full", subject: "ledger", evidence });
  return evidence;
}
