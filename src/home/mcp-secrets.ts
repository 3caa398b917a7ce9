import { keysInPaths } from "../base/links.ts";
import { asMapping, type Mapping } from "../base/records.ts";
import { isSecretName } from "../base/secrets.ts";
import { unquote } from "./fields.ts";
import { unsetVariableIn } from "./variables.ts";

const PATH = /^[~.]?\//;
const WORD = /^([a-z]{1,12}\d?|[A-Z]{1,12}|[A-Z][a-z]{1,11}|\d{0,5})$/;
const BETWEEN_WORDS = /[-_./@ ,+]|:(?=\/\/|\d+(?:\/|$))/;
/** As app passwords and licence keys are written. */
const IN_FOURS = /^(\w{4}[ -]){3,}\w{4}$/;
/** As in `--auth=anonymous`. */
const MODE = /^(anonymous|disabled|required|optional|interactive)$/i;
/** A header, or a pair in JSON or a query. The value is only looked at, since it may hold the next name. */
const PAIR = /(?<![\w-])([\w-]+)["']? *[:=] *["']?(?=(?:(?:Bearer|Basic|Token) +)?([^\s"',&]{8,}))/gi;

const saysSecret = (name: string): boolean =>
  isSecretName(name) || /(key|token|secret|pass\w*|pwd?|auth|creds?|pin|access_?code)$/i.test(name);

/** A path, or plain words such as a region, an address or a media type. Masking those would garble every mention. */
const isOrdinary = (value: string): boolean =>
  PATH.test(value) || (!IN_FOURS.test(value) && value.split(BETWEEN_WORDS).every((word) => WORD.test(word)));

/** What the servers are given in headers, variables, flags and addresses, whatever it is called there. */
export function mcpSecrets(data: Mapping): string[] {
  return Object.values(asMapping(unquote(data.mcp_servers)))
    .map(asMapping)
    .flatMap(({ headers, env, args, url, client_cert }) => {
      const words = [unquote(args)].flat().map(String);
      return [
        ...valuesOf(headers).flatMap((value) => [value, value.replace(/^(Bearer|Basic|Token) +/i, "")]),
        ...valuesOf(env),
        ...namedValues(words),
        ...namedValues(String(url).split(/[?&]/).slice(1)),
        ...words.flatMap(valuesWithin),
        ...[...words, String(url)].flatMap(keysInPaths),
        ...(Array.isArray(client_cert) ? client_cert.slice(2).map(String) : []),
      ];
    })
    .filter((value) => value && !MODE.test(value) && !unsetVariableIn(value));
}

function valuesOf(mapping: unknown): string[] {
  return Object.entries(asMapping(unquote(mapping)))
    .map(([name, value]) => ({ name, value: String(value).trim() }))
    .filter(({ name, value }) => saysSecret(name) || !isOrdinary(value))
    .map(({ value }) => value);
}

/** The values in `token=x`, `--token=x` and `--token x`. */
function namedValues(words: string[]): string[] {
  return words.flatMap((word, at) => {
    const [name = "", ...value] = word.split("=");
    if (!isSecretName(name)) return [];
    return value.length > 0 ? [value.join("=")] : name.startsWith("-") ? words.slice(at + 1, at + 2) : [];
  });
}

/** The values in `Authorization: Bearer x` and `{"apiKey": "x"}`. */
function valuesWithin(word: string): string[] {
  return Array.from(word.matchAll(PAIR)).flatMap(([, name = "", value = ""]) => (saysSecret(name) ? [value] : []));
}
