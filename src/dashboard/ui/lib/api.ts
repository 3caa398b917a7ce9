import type { Failure, Me } from "../../api/session.types.ts";
import { type Query, withQuery } from "./router.ts";
import { sharedState } from "./shared-state.ts";

/** The server refused, or could not be reached. */
export class ApiError extends Error {}

/** Undefined until the server has said. Any answer of 401 ends the session, which brings up the sign-in page. */
export const me = sharedState<(Me & { hasLapsed?: true }) | undefined>(undefined);

interface RequestOptions {
  query?: Query;
  /** Makes it a POST. */
  body?: object;
  signal?: AbortSignal;
  /** Give up after this many milliseconds. */
  patience?: number;
}

async function refusalOf(response: Response): Promise<ApiError> {
  const isJson = response.headers.get("content-type")?.includes("json");
  const { error }: Partial<Failure> = isJson ? await response.json() : {};
  return new ApiError(error?.message ?? `The server answered ${response.status}. See \`kerux logs\`.`);
}

/** Resolves to the JSON of a 2xx response, and throws an `ApiError` for anything else. */
export async function api<T>(path: string, options: RequestOptions = {}): Promise<T> {
  const { body, query = {}, signal, patience } = options;
  const signals = [signal, patience && AbortSignal.timeout(patience)].filter((one) => one instanceof AbortSignal);
  const response = await fetch(withQuery(path, query), {
    signal: AbortSignal.any(signals),
    ...(body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) }),
  }).catch((cause: unknown) => {
    if (signal?.aborted) throw cause;
    throw new ApiError("The dashboard's server does not answer. If it has stopped, start it with `kerux dashboard`.", {
      cause,
    });
  });
  if (response.ok) return response.json();
  const known = me.get();
  if (response.status === 401 && known?.session) me.set({ ...known, session: null, hasLapsed: true });
  throw await refusalOf(response);
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
