import { execa } from "execa";
import { Fault } from "../../base/errors.ts";
import { fetchFor } from "../../base/fetch.ts";
import { parseJsonObject } from "../../base/json.ts";
import { retryAfter } from "../../base/network.ts";
import { asMapping } from "../../base/records.ts";
import { oneLine } from "../../base/text.ts";
import { MINUTE, SECOND } from "../../base/time.ts";
import { VERSION } from "../../base/version.ts";
import { childEnvironment } from "../../home/child-env.ts";
import type { Settings } from "../../home/settings.ts";
import type { Address, SendContext } from "../outlet.ts";
import { withinSendLimit } from "../send-limit.ts";

export async function postComment(
  { repo, pr_number }: Address,
  body: string,
  { settings, signal }: SendContext,
): Promise<void> {
  const api = (settings.env.GITHUB_API_URL || "https://api.github.com").replace(/\/+$/, "");
  const headers = {
    authorization: `Bearer ${await findToken(settings)}`,
    accept: "application/vnd.github+json",
    "content-type": "application/json",
    "user-agent": `kerux/${VERSION}`,
    "x-github-api-version": "2022-11-28",
  };
  await withinSendLimit("GitHub", signal, async (limit) => {
    // A pull request's conversation belongs to the issue of the same number.
    const url = `${api}/repos/${repo}/issues/${pr_number}/comments`;
    const response = await fetchFor(settings.env)(url, {
      method: "POST",
      headers,
      body: JSON.stringify({ body }),
      signal: limit,
    });
    const text = await response.text();
    if (!response.ok) throw classify(response, settings.mask(text));
  });
}

/** Hermes posts through `gh`, so its users may have a login there and no token in .env. */
async function findToken({ env }: Settings): Promise<string> {
  const token = env.GITHUB_TOKEN || env.GH_TOKEN;
  if (token) return token;
  const options = { env: childEnvironment(env, ["GH_CONFIG_DIR", "GH_HOST"]), extendEnv: false, timeout: 5 * SECOND };
  const { stdout, failed } = await execa("gh", ["auth", "token"], { ...options, reject: false });
  if (!failed && stdout) return stdout.trim();
  const message = "GitHub has no token: GITHUB_TOKEN is not set in .env, and `gh auth token` gave none.";
  throw new Fault("operator", message, { finding: "github.token_invalid" });
}

function classify({ status, headers }: Response, text: string): Fault {
  const answer = parseJsonObject(text);
  const details = [answer?.errors].flat().map((error) => asMapping(error).message);
  const said = oneLine([answer?.message, ...details].filter(Boolean).join(": ") || text, 300);
  const message = `GitHub answered HTTP ${status}: ${said}`;

  // GitHub's order: Retry-After, then the reset time of a used-up quota, then at least a minute.
  const resetAt = headers.get("x-ratelimit-remaining") === "0" ? Number(headers.get("x-ratelimit-reset")) * SECOND : 0;
  const asked = retryAfter(headers) ?? (resetAt ? resetAt - Date.now() : undefined);
  if (status === 429 || (status === 403 && asked !== undefined) || /rate limit|too quickly/i.test(said)) {
    return new Fault("transient", message, { status, retryAfterMs: asked ?? MINUTE });
  }
  if (status >= 500) return new Fault("transient", message, { status, retryAfterMs: retryAfter(headers) });
  if (status === 401 || (status === 403 && !/locked|archived/i.test(said))) {
    return new Fault("operator", message, { status, finding: "github.token_invalid" });
  }
  const advice = status === 404 ? ". Check repo and pr_number, and that the token can see the repository." : "";
  return new Fault("permanent", message + advice, { status });
}
