/** The body of every answer that is not 2xx. */
export interface Failure {
  error: { message: string };
}

/** `GET /api/auth/me`, which needs no sign-in. */
export interface Me {
  /** Whether `POST /api/auth/password` can sign in. */
  password: boolean;
  /** Null until signed in. */
  session: {
    /** Null after a link. */
    user: string | null;
    version: string;
    /** The one that is meant without `?profile=`. */
    profile: string;
    profiles: string[];
  } | null;
}
