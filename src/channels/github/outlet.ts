import { findBreak, oneLine } from "../../base/text.ts";
import type { Outlet } from "../outlet.ts";

/** GitHub takes 65,536 characters. The rest is room to close and reopen a code fence. */
const LIMIT = 65_000;

export const githubComment: Outlet<string> = {
  addressKeys: ["repo", "pr_number"],

  address({ repo, pr_number }) {
    if (repo === undefined || pr_number === undefined)
      return "github_comment needs deliver_extra.repo and deliver_extra.pr_number.";
    // Both go into a URL's path.
    if (!/^[\w-]+\/(?!\.\.?$)[\w.-]+$/.test(repo))
      return `"${oneLine(repo, 60)}" is no GitHub repo. It must be owner/name.`;
    if (!/^[1-9]\d*$/.test(pr_number))
      return `"${oneLine(pr_number, 60)}" is no pr_number. It must be a positive whole number.`;
    return { repo, pr_number };
  },

  lane: ({ repo, pr_number }) => `github:${repo}#${pr_number}`,

  async split(reply) {
    const parts: string[] = [];
    for (let start = 0, reopen = ""; start < reply.length; ) {
      const end = findBreak(reply, start, LIMIT);
      const part = reopen + reply.slice(start, end);
      const fences = part.match(/^```[\w+#-]{0,30}/gm) ?? [];
      reopen = fences.length % 2 === 1 && end < reply.length ? `${fences.at(-1)}\n` : "";
      if (part.trim()) parts.push(reopen ? `${part.trimEnd()}\n\`\`\`` : part);
      start = end;
    }
    return parts;
  },

  send: async (address, body, context) => (await import("./send.ts")).postComment(address, body, context),
};
