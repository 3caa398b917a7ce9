/** What the token is appended to. As in Hermes, a `base_url` ends in `/bot`; that is added if it is missing. */
export function botApiBase(baseUrl = "https://api.telegram.org"): string {
  return baseUrl.replace(/(\/bot)?\/*$/, "/bot");
}
