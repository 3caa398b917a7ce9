import type { Entries } from "./entry.ts";

export const BROWSER = {
  "browser.unavailable": {
    level: "warning",
    title: "Kerux's browser tools cannot work",
    cause:
      "The agent is told why, and cannot click through pages. Where no browser was asked for, this is only a note: the browser is an optional install.",
    remedy: "Do what the evidence says. No restart is needed.",
  },
  "browser.unreachable": {
    level: "warning",
    title: "Nothing answers at the browser's address",
    cause: "The browser tools fail until the browser of browser.cdp_url, or the Camofox server, is running.",
    remedy: "Start it, or remove the setting to use a local Chromium.",
  },
} satisfies Entries;
