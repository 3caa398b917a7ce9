import type { Failure, Me } from "../../api/session.types.ts";
import { type Query, withQuery } from "./router.ts";
import { sharedState } from "./shared-state.ts";

/** `status` is 0 when the server could not be reached. */
export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string, options?: ErrorOptions) {
    super(message, options);
    this.status = status;
  }
}

/** Undefined until the server has said. Any answer of 401 ends the session, which brings up the sign-in page. */
export const me = sharedState<(Me & { hasLapsed?: true }) | undefined>(undefined);

export interface RequestOptions {
  method?: string;
  query?: Query;
  body?: unknown;
  signal?: AbortSignal;
  /** Give up after this many milliseconds. */
  patience?: number;
}

async function refusalOf(response: Response): Promise<ApiError> {
  const isJson = response.headers.get("content-type")?.includes("json");
  const { error }: Partial<Failure> = isJson ? await response.json() : {};
  return new ApiError(response.status, error?.message ?? `The server answered ${response.status}. See \`kerux logs\`.`);
}

/** Resolves to a 2xx response, and throws an `ApiError` for anything else. */
export async function request(path: string, options: RequestOptions = {}): Promise<Response> {
  const { body, query = {}, signal, patience, method = body === undefined ? "GET" : "POST" } = options;
  const signals = [signal, patience && AbortSignal.timeout(patience)].filter((one) => one instanceof AbortSignal);
  const response = await fetch(withQuery(path, query), {
    method,
    signal: AbortSignal.any(signals),
    headers: method === "GET" ? {} : { "content-type": "application/json" },
    body: method === "GET" ? null : JSON.stringify(body ?? {}),
  }).catch((cause: unknown) => {
    if (signal?.aborted) throw cause;
    throw new ApiError(
      0,
      "The dashboard's server does not answer. If it has stopped, start it with `kerux dashboard`.",
      { cause },
    );
  });
  if (response.ok) return response;
  const known = me.get();
  if (response.status === 401 && known?.session) me.set({ ...known, session: null, hasLapsed: true });
  throw await refusalOf(response);
}

export async function api<T>(path: string, options?: RequestOptions): Promise<T> {
  return (await request(path, options)).json();
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
