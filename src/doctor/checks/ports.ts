import { isLive } from "../../base/node-report.ts";
import { describeProcess, listenerOn } from "../../base/processes.ts";
import { DEFAULT_HOST } from "../../channels/webhook/routes.ts";
import type { LogLine } from "../../hermes/log.ts";
import { isOnThisHost, nodesInHome } from "../../home/node-files.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { isTraffic, quote } from "../evidence/quote.ts";
import type { Check, InstallCheck, Observation } from "../types.ts";
import { apiServerOf } from "./api-server.ts";

interface Server {
  label: string;
  host: string;
  port: number;
}

function serversOf(profile: ProfileEvidence): Server[] {
  const { enabled, extra } = profile.settings().config.platforms.webhook;
  const api = apiServerOf(profile);
  const webhookHost = extra.host ?? (profile.usedByHermes() ? "0.0.0.0" : DEFAULT_HOST);
  return [
    ...(enabled && extra.port > 0 ? [{ label: "webhook server", host: webhookHost, port: extra.port }] : []),
    ...(api.enabled && api.port > 0 ? [{ label: "API server", host: api.host, port: api.port }] : []),
  ];
}

export function describeHolder(port: number): string | undefined {
  const listener = listenerOn(port);
  return (
    listener && `Port ${port} is held by ${listener.pid ? describeProcess(listener.pid) : "a process of another user"}`
  );
}

/** The last line that says the port was taken, unless a later one says that it was bound. */
export function failedBind(log: readonly LogLine[], port: number): LogLine | undefined {
  const mentions = log.filter((line) => new RegExp(`\\b${port}\\b`).test(line.message) && !isTraffic(line));
  const last = mentions.findLast(({ message }) => /already in use|listening|running on/i.test(message));
  return last && /already in use/i.test(last.message) ? last : undefined;
}

export const portsAreFree: Check = {
  name: "ports",
  ids: ["port.in_use"],
  async run(profile) {
    const servers = serversOf(profile);
    const [log, hermes] = await Promise.all([profile.log(), profile.hermes()]);
    const gateway = hermes ?? profile.kerux();
    const nodes = nodesInHome(profile.home).filter((node) => isLive(node) && isOnThisHost(node));
    return servers.flatMap(({ label, port }): Observation[] => {
      const listener = listenerOn(port);
      if (nodes.some(({ pid }) => pid === listener?.pid)) return [];
      const failure = failedBind(log, port);
      const isOwn = gateway && listener && (listener.pid === gateway.pid || (!gateway.pid && !failure));
      if (isOwn || !(listener || (failure && hermes))) return [];
      const evidence = [
        describeHolder(port) ?? `Port ${port} is free again`,
        failure ? quote(failure) : `The ${label} is set to use it`,
      ];
      return [{ id: "port.in_use", subject: String(port), evidence, severity: failure ? undefined : "info" }];
    });
  },
};

export const portsAreOwn: InstallCheck = {
  name: "ports across profiles",
  ids: ["port.shared"],
  run({ readable }) {
    const servers = readable.flatMap((profile) =>
      serversOf(profile).map((server) => ({ ...server, profile: profile.name })),
    );
    const collide = (a: Server, b: Server): boolean =>
      a.port === b.port && (a.host === b.host || [a.host, b.host].some((host) => /^(0\.0\.0\.0|::)$/.test(host)));
    const clashing = servers.filter((server) => servers.some((other) => other !== server && collide(server, other)));
    return clashing.map(({ label, port, profile }) => ({
      id: "port.shared",
      subject: String(port),
      evidence: [`The ${label} of profile ${profile} is set to port ${port}`],
    }));
  },
};
