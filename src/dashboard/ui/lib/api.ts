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

/** Any answer of 401 sets this, and the shell then shows the sign-in page. */
export const signedOut = sharedState(false);

/** Headers that every request carries. */
export const credentials: Record<string, string> = {};

export interface RequestOptions {
  method?: string;
  query?: Query;
  body?: unknown;
  signal?: AbortSignal;
}

async function refusalOf(response: Response): Promise<ApiError> {
  const isJson = response.headers.get("content-type")?.includes("json");
  const { error }: { error?: string } = isJson ? await response.json() : {};
  return new ApiError(response.status, error ?? `The server answered ${response.status}. See \`kerux logs\`.`);
}

/** Resolves to a 2xx response, and throws an `ApiError` for anything else. */
export async function request(path: string, options: RequestOptions = {}): Promise<Response> {
  const { body, query = {}, signal = null, method = body === undefined ? "GET" : "POST" } = options;
  const response = await fetch(withQuery(path, query), {
    method,
    signal,
    headers: { ...credentials, ...(method === "GET" ? {} : { "content-type": "application/json" }) },
    body: method === "GET" ? null : JSON.stringify(body ?? {}),
  }).catch((cause: unknown) => {
    if (signal?.aborted) throw cause;
    throw new ApiError(0, "The dashboard's server does not answer. Check that `kerux dashboard` is running.", { cause });
  });
  if (response.ok) return response;
  if (response.status === 401) signedOut.set(true);
  throw await refusalOf(response);
}

export async function api<T>(path: string, options?: RequestOptions): Promise<T> {
  return (await request(path, options)).json();
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
