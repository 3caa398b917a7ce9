import { isIP, type LookupFunction } from "node:net";

/** Makes a socket connect to addresses that were vetted, since a second look-up may answer otherwise. */
export function answerWith(addresses: string[]): LookupFunction {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  return (_host, options, answer) =>
    options.all ? answer(null, all) : answer(null, all[0]?.address ?? "", all[0]?.family);
}
