import type { Mapping } from "../../base/records.ts";
import { oneLine, plural } from "../../base/text.ts";

const MOST_CHARACTERS = 20_000;

export interface PageImage {
  src: string;
  alt: string;
  width: number;
  height: number;
}

/** The result of `browser_get_images`. */
export function listImages(found: PageImage[]): Mapping {
  let room = MOST_CHARACTERS;
  const images = found
    .map(({ src, alt, width, height }) => ({
      src: src.startsWith("data:") ? "(inside the page; use browser_vision)" : src,
      alt: oneLine(alt ?? "", 300),
      width,
      height,
    }))
    .filter((image) => {
      room -= JSON.stringify(image).length;
      return room >= 0;
    });
  const left = found.length - images.length;
  return { images, count: found.length, cut: left > 0 ? `The list leaves out ${plural(left, "image")}.` : undefined };
}
