import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { marked } from "marked";
import { expect, test } from "vitest";
import { REPO } from "../support/program.js";

function tokensOf(file, ...types) {
  const found = [];
  void marked.walkTokens(marked.lexer(readFileSync(file, "utf8")), (token) => {
    if (types.includes(token.type)) found.push(token);
  });
  return found;
}

/** As GitHub names them. */
function anchorsOf(file) {
  const plain = ({ tokens, text }) => (tokens ? tokens.map(plain).join("") : text);
  const slugs = tokensOf(file, "heading").map((heading) =>
    plain(heading)
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, at) => {
    const earlier = slugs.slice(0, at).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

function resolves(page, href) {
  const [path, anchor] = href.split("#").map(decodeURIComponent);
  const target = path ? join(REPO, dirname(page), path) : join(REPO, page);
  return existsSync(target) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

const pages = ["docs", "examples"]
  .flatMap((folder) => readdirSync(join(REPO, folder), { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => file.endsWith(".md"))
  .concat("README.md");

test("every relative link and anchor in the manual resolves", () => {
  const links = pages
    .flatMap((page) => tokensOf(join(REPO, page), "link", "image").map(({ href }) => [page, href]))
    .filter(([, href]) => !/^[a-z]+:/.test(href));
  expect(links.length).toBeGreaterThan(100);
  expect(links.filter(([page, href]) => !resolves(page, href)).map((link) => link.join(": "))).toEqual([]);
});

test("a missing page or heading is noticed", () => {
  const hrefs = ["sessions.md#the-session_search-tool", "#secrets", "sessions.md#nowhere", "nowhere.md"];
  expect(hrefs.map((href) => resolves("docs/settings.md", href))).toEqual([true, true, false, false]);
});
