import { getDocumentProxy, getMeta } from "unpdf";
import { UserError } from "../../../base/errors.ts";
import type { Page } from "../types.ts";
import type { Keep } from "./protocol.ts";

const PAGES_BETWEEN_DRAFTS = 25;

/** The text, page by page, until there are `most` characters. @throws UserError */
export async function readPdf(bytes: Buffer, most: number, keep: Keep): Promise<Page> {
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 }).catch((cause: Error) => {
    if (cause.name === "PasswordException") throw new UserError("The PDF needs a password.", { cause });
    if (cause.name === "InvalidPDFException") throw new UserError(`The PDF is damaged: ${cause.message}`, { cause });
    throw cause;
  });
  const { Title } = (await getMeta(pdf)).info;
  const title = typeof Title === "string" ? Title : undefined;
  let content = "";
  let hasText = false;
  for (let number = 1; number <= pdf.numPages; number++) {
    const page = await pdf.getPage(number);
    const { items } = await page.getTextContent();
    page.cleanup();
    const text = items
      .map((item) => ("str" in item ? item.str + (item.hasEOL ? "\n" : "") : ""))
      .join("")
      .trim();
    hasText ||= text !== "";
    content += `${number > 1 ? "\n\n" : ""}[Page ${number} of ${pdf.numPages}]\n${text}`;
    if (!hasText || number === pdf.numPages) continue;
    const sofar = { title, content, note: `The text stops after page ${number} of ${pdf.numPages}.` };
    if (content.length > most) return sofar;
    if (number % PAGES_BETWEEN_DRAFTS === 1) await keep(sofar);
  }
  if (!hasText) throw new UserError("The PDF holds no text. Its pages may be scanned images.");
  return { title, content };
}
