declare const KERUX_VERSION: string;

/** The build fills it in from package.json. */
export const VERSION: string = KERUX_VERSION;
