import { brave } from "./brave.ts";
import { ddgs } from "./ddgs.ts";
import { exa } from "./exa.ts";
import { firecrawl } from "./firecrawl.ts";
import { parallel } from "./parallel.ts";
import { searxng } from "./searxng.ts";
import { tavily } from "./tavily.ts";
import type { Backend } from "./types.ts";
import { xai } from "./xai.ts";

/** In the order in which they are tried, which is Hermes's. */
export const BACKENDS: readonly Backend[] = [tavily, exa, parallel, firecrawl, searxng, brave, ddgs, xai];
