import type { Page } from "../kit/index.ts";

export const morePages: Page[] = [];
