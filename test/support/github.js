import { sendJson, serve } from "./http.js";
import { Recording } from "./signals.js";

export const GITHUB_TOKEN = "ghp_test000000000000000000";

/** GitHub's "create an issue comment". `intercept(path)` may return `{ status, message, headers }` to fail a call. */
export async function startGitHub() {
  const github = { comments: new Recording(), intercept: () => undefined };
  const server = await serve(({ method, path, headers, body }, response) => {
    if (!headers["user-agent"])
      return sendJson(response, 403, { message: "Please make sure your request has a User-Agent header" });
    if (headers.authorization !== `Bearer ${GITHUB_TOKEN}`)
      return sendJson(response, 401, { message: "Bad credentials" });
    const fault = github.intercept(path);
    if (fault) return sendJson(response, fault.status, { message: fault.message }, fault.headers);
    if (method !== "POST" || !/^\/repos\/[^/]+\/[^/]+\/issues\/\d+\/comments$/.test(path))
      return sendJson(response, 404, { message: "Not Found" });
    if (!body.body?.trim() || body.body.length > 65_536)
      return sendJson(response, 422, { message: "Validation Failed" });
    github.comments.add({ path, body: body.body });
    sendJson(response, 201, { id: github.comments.items.length });
  });
  return Object.assign(github, server);
}
