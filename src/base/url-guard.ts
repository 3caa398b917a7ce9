import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { messageOf, UserError } from "./errors.ts";
import { isHttpUrl } from "./network.ts";

/** Where clouds hand a machine its credentials. */
const METADATA = ["169.254.169.254", "169.254.169.253", "169.254.170.2", "100.100.100.200", "fd00:ec2::254"];
const KINDS: Record<string, string> = {
  loopback: "a loopback",
  linkLocal: "a link-local",
  private: "a private",
  uniqueLocal: "a private",
  carrierGradeNat: "a private",
};

/** Decides which addresses a URL that a model chose may lead to. */
export interface UrlGuard {
  /** Why the IP address is refused, if it is. */
  refusalOf(address: string): string | undefined;
  /** Why the URL is refused wherever it leads, as a sentence. */
  refusalOfUrl(url: URL): string | undefined;
  resolve(host: string): Promise<string[]>;
}

/** Judges addresses alone. Tools use `urlGuardFor`, which adds the rest of a profile's settings. */
export function createUrlGuard(allowsPrivate: boolean): UrlGuard {
  return {
    refusalOf(written) {
      const address = unwrap(written);
      if (METADATA.includes(address.toString())) return "a cloud's metadata service, which is never allowed";
      if (isPublic(written) || allowsPrivate) return undefined;
      return `${KINDS[address.range()] ?? "a reserved"} address. The user can allow those with security.allow_private_urls`;
    },
    refusalOfUrl: () => undefined,
    resolve: async (host) => (await lookup(host, { all: true })).map(({ address }) => address),
  };
}

/** Whether an IP address is one on the internet. */
export function isPublic(written: string): boolean {
  const address = unwrap(written);
  return address.range() === "unicast" && (address.kind() === "ipv4" || address.match(ipaddr.parseCIDR("2000::/3")));
}

/** An IPv6 address that stands for an IPv4 one, mapped or through NAT64, is judged as that one. */
function unwrap(written: string): ipaddr.IPv4 | ipaddr.IPv6 {
  const address = ipaddr.process(written.replace(/%.*/, ""));
  const isNat64 = address.kind() === "ipv6" && address.match(ipaddr.parseCIDR("64:ff9b::/96"));
  return isNat64 ? ipaddr.fromByteArray(address.toByteArray().slice(12)) : address;
}

/**
 * The URL and its addresses, all of which are allowed. Connect to these, since a second look-up may answer otherwise.
 * @throws UserError
 */
export async function vetUrl(written: string, guard: UrlGuard): Promise<{ url: URL; addresses: string[] }> {
  if (!isHttpUrl(written)) throw new UserError("Only a valid http or https URL can be fetched.");
  const url = new URL(written);
  if (url.username || url.password) throw new UserError("A URL that holds a user name or password is not fetched.");
  const objection = guard.refusalOfUrl(url);
  if (objection) throw new UserError(objection);
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const addresses = isIP(host)
    ? [host]
    : await guard.resolve(host).catch((cause) => {
        throw new UserError(`The name ${host} could not be resolved: ${messageOf(cause)}`, { cause });
      });
  for (const address of addresses) {
    const refusal = guard.refusalOf(address);
    if (refusal) throw new UserError(`${host} is refused: it ${address === host ? "is" : "leads to"} ${refusal}.`);
  }
  return { url, addresses };
}
