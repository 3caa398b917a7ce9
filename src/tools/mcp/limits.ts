export const MAX_MESSAGE_BYTES = 32_000_000;
/** Of a result, in characters. The rest goes to a file. */
export const MAX_RESULT = 50_000;
export const MAX_DESCRIPTION = 4000;
export const MAX_PAGES = 100;
