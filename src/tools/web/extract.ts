import { withinLimit } from "../../base/abort.ts";
import { download } from "../../base/download.ts";
import { UserError } from "../../base/errors.ts";
import type { Mapping } from "../../base/records.ts";
import { oneLine } from "../../base/text.ts";
import { formatDuration, SECOND } from "../../base/time.ts";
import { isPublic, type UrlGuard, vetUrl } from "../../base/url-guard.ts";
import { keepLongOutput, saveWhole } from "../long-output.ts";
import type { ToolContext } from "../types.ts";
import { Client } from "./backends/client.ts";
import { choicesFor, choicesForPrivate, firstToAnswer } from "./choose.ts";
import { urlGuardFor } from "./guard.ts";
import { parseApart } from "./read/apart.ts";
import { withoutEmbeddedFiles } from "./read/markdown.ts";
import { Slots } from "./read/slots.ts";
import { AS_DATA, MOST_URLS, type Page } from "./types.ts";

const MAX_BYTES = 20_000_000;
const ACCEPT = "text/markdown, text/html;q=0.9, application/pdf;q=0.8, */*;q=0.7";

/** A download is held in memory until a parser is free, so only this many are under way in all turns together. */
const downloads = new Slots(10);

interface Reading extends Pick<ToolContext, "settings" | "log" | "signal"> {
  guard: UrlGuard;
}

/** One result for each URL, in order. A URL that fails spoils no other. */
export async function extract(
  urls: readonly string[],
  charLimit: number | undefined,
  { settings, log, signal }: Omit<Reading, "guard">,
): Promise<Mapping> {
  const reading = { settings, log, signal, guard: await urlGuardFor(settings) };
  const results = await Promise.all(
    urls.map(async (url, at) => {
      try {
        if (at >= MOST_URLS) throw new UserError(`Not read: a call takes ${MOST_URLS} URLs. Ask for it in another.`);
        return await readOne(url, charLimit ?? settings.config.web.extract_char_limit, reading);
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        return { url, title: "", content: "", error: error.message };
      }
    }),
  );
  if (results.some(({ error }) => !error)) return { success: true, notice: AS_DATA, results };
  return { success: false, error: `No URL could be read. ${results[0]?.error}`, results };
}

async function readOne(url: string, charLimit: number, reading: Reading): Promise<Mapping> {
  const { settings, signal, guard } = reading;
  const limitMs = settings.config.web.timeout * SECOND;
  // Before any vendor hears of it.
  const vetted = await withinLimit(limitMs, signal, () => vetUrl(url, guard));
  if (!vetted) throw new UserError(`The host's name could not be resolved within ${formatDuration(limitMs)}.`);
  const { href } = vetted.url;

  const choices = vetted.addresses.every(isPublic) ? choicesFor("extract", settings) : choicesForPrivate(settings);
  const { answer: page, credit } = await firstToAnswer(choices, reading, async ({ backend }) => {
    if (!backend?.extract) return downloads.run(signal, () => readHere(href, reading));
    const page = await backend.extract(href, new Client(backend, settings, signal));
    if (!page.content.trim()) throw new UserError("It found no text in the page.");
    return { ...page, content: withoutEmbeddedFiles(page.content) };
  });

  // A vendor follows redirects without asking.
  const reached = page.url && page.url !== href && URL.canParse(page.url) ? new URL(page.url) : undefined;
  const refusal = reached && guard.refusalOfUrl(reached);
  if (refusal) throw new UserError(`The URL redirects. ${refusal}`);
  const note = page.whole ? `${page.note} ${await saveWhole(settings, "web", settings.mask(page.whole))}` : page.note;
  return {
    url,
    ...(reached && { final_url: reached.href }),
    title: oneLine(settings.mask(page.title ?? ""), 300),
    ...credit,
    ...(note && { note }),
    content: await keepLongOutput(settings, "web", page.content, charLimit),
    error: null,
  };
}

async function readHere(url: string, { settings, signal, guard }: Reading): Promise<Page> {
  const { env, config } = settings;
  const limits = { maxBytes: MAX_BYTES, limitMs: config.web.timeout * SECOND };
  const file = await download(url, { guard, env, accept: ACCEPT, signal, ...limits });
  return { ...(await parseApart("page", file, settings, signal)), url: file.url };
}
