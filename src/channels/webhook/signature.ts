import { createHmac } from "node:crypto";
import { isSameSecret } from "../../base/same-secret.ts";

export const NO_AUTH = "INSECURE_NO_AUTH";
const TOLERANCE_SECONDS = 300;

export type HeaderOf = (name: string) => string | undefined;

interface Signed {
  header: HeaderOf;
  body: Uint8Array;
  secret: string;
}

/** The first scheme whose header is present decides. There is no second try with a weaker one. */
const SCHEMES: readonly { headers: string[]; check(request: Signed): string | undefined }[] = [
  { headers: ["svix-id", "svix-timestamp", "svix-signature"], check: (request) => checkStandard("svix", request) },
  // Only the signature selects this one, because GitLab sends webhook-id beside its plain token.
  { headers: ["webhook-signature"], check: (request) => checkStandard("webhook", request) },
  {
    headers: ["x-hub-signature-256"],
    check: ({ header, body, secret }) => compare("X-Hub-Signature-256", header, hubSignature(secret, body)),
  },
  {
    headers: ["x-gitlab-token"],
    check: ({ header, secret }) => compare("X-Gitlab-Token", header, Buffer.from(secret).toString("latin1")),
  },
  {
    headers: ["x-webhook-signature-v2"],
    check: ({ header, body, secret }) =>
      checkTime("X-Webhook-Timestamp", header) ??
      compare(
        "X-Webhook-Signature-V2",
        header,
        hmac(secret, `${header("x-webhook-timestamp")}.`, body).toString("hex"),
      ),
  },
  {
    headers: ["x-webhook-signature"],
    check: ({ header, body, secret }) => compare("X-Webhook-Signature", header, hmac(secret, "", body).toString("hex")),
  },
];

/** Why the request is not authentic, or undefined when it is. */
export function signatureFault(request: Signed): string | undefined {
  if (request.secret === NO_AUTH) return undefined;
  const scheme = SCHEMES.find(({ headers }) => headers.some((name) => request.header(name) !== undefined));
  return scheme ? scheme.check(request) : "the request has no signature header";
}

export function hubSignature(secret: string, body: Uint8Array): string {
  return `sha256=${hmac(secret, "", body).toString("hex")}`;
}

export function standardKey(secret: string): Buffer {
  return secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : Buffer.from(secret);
}

/** As Standard Webhooks defines it. */
export function standardSignature(secret: string, id: string, time: string, body: Uint8Array): string {
  return `v1,${hmac(standardKey(secret), `${id}.${time}.`, body).toString("base64")}`;
}

function checkStandard(prefix: string, { header, body, secret }: Signed): string | undefined {
  const [id, time, signatures] = ["id", "timestamp", "signature"].map((part) => header(`${prefix}-${part}`));
  if (!id || !time || !signatures) return `${prefix}-id, ${prefix}-timestamp and ${prefix}-signature are all needed`;
  if (standardKey(secret).length === 0) return "the route's whsec_ secret holds no key";
  const expected = standardSignature(secret, id, time, body);
  const matches = signatures.split(" ").some((signature) => isSameSecret(signature, expected));
  return (
    checkTime(`${prefix}-timestamp`, header) ??
    (matches ? undefined : `${prefix}-signature does not match the route's secret`)
  );
}

function checkTime(name: string, header: HeaderOf): string | undefined {
  const seconds = header(name.toLowerCase()) ?? "";
  const isRecent = /^\d+$/.test(seconds) && Math.abs(Date.now() / 1000 - Number(seconds)) <= TOLERANCE_SECONDS;
  return isRecent ? undefined : `${name} is not a Unix time within ${TOLERANCE_SECONDS} s of now`;
}

function compare(name: string, header: HeaderOf, expected: string): string | undefined {
  return isSameSecret(header(name.toLowerCase()) ?? "", expected)
    ? undefined
    : `${name} does not match the route's secret`;
}

function hmac(key: string | Uint8Array, prefix: string, body: Uint8Array): Buffer {
  return createHmac("sha256", key).update(prefix, "latin1").update(body).digest();
}
