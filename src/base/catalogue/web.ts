import type { Entries } from "./entry.ts";

export const WEB = {
  "web.no_backend": {
    level: "warning",
    title: "Web search has no backend in Hermes",
    cause:
      "Hermes drops web_search and web_extract without a word when no backend is usable, or when `web.backend` names one that is not. Kerux keeps them, and falls back on its keyless ones.",
    remedy:
      "Add a search key to .env, or run `kerux config set web.search_backend ddgs`. The ddgs backend needs no key, but Hermes needs the Python package: `pip install ddgs` in its environment.",
    repair: "Sets `web.search_backend` to `ddgs` when no backend is named.",
    hermesOnly: true,
  },
  "web.backend_unusable": {
    level: "warning",
    title: "A web backend that is configured cannot work",
    cause:
      "Its name is unknown, its key is missing, or one of its settings is wrong. Each call goes on to the next backend, or fails if `web.fallback` is false.",
    remedy: "Correct what the evidence names, or take the backend out of the `web` settings.",
    yieldsTo: ["web.no_backend"],
  },
  "web.cannot_extract": {
    level: "info",
    title: "web_extract always fails in Hermes",
    cause: "Its backend can only search, and Hermes offers the tool all the same. Kerux reads pages itself.",
    remedy: "For Hermes, set `web.extract_backend` to tavily, exa, parallel or firecrawl, and add that key to .env.",
  },
  "web.blocklist_unreadable": {
    level: "warning",
    title: "A file of the website blocklist cannot be read",
    cause: "Kerux opens no URL for a model until it can be. Hermes goes on without it, and so allows the sites in it.",
    remedy: "Restore the file, or take it out of `security.website_blocklist.shared_files`.",
  },
  "tools.web_missing": {
    level: "warning",
    title: "The web toolset is missing from platform_toolsets",
    cause: "A search backend is configured, but the agent is not given the tools that use it.",
    remedy: "Run `kerux tools enable web` or `hermes tools enable web`, and start a new session.",
  },
  "tools.browser_missing": {
    level: "info",
    title: "The browser toolset is missing from platform_toolsets",
    cause: "The agent cannot open pages in a browser.",
    remedy: "If it should, run `kerux tools enable browser` or `hermes tools enable browser`, and start a new session.",
  },
} satisfies Entries;
