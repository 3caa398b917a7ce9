import { messageOf } from "../../../base/errors.ts";
import { isBusy, isDamage } from "../../../base/sqlite.ts";
import { find } from "../find.ts";
import { serve } from "../serve.ts";
import { Feed } from "./feed.ts";
import { IndexFile } from "./file.ts";
import { advance, Outdated } from "./fill.ts";
import { indexPath } from "./path.ts";
import { shelfOf } from "./shelf.ts";

/** A file that is found damaged again straight after a rebuild has a cause that no rebuild cures. */
const MOST_REBUILDS = 2;

const ledger = process.argv[2] ?? "";
let feed: Feed | undefined;
let file: IndexFile | undefined;

function openFeed(): Feed {
  feed ??= new Feed(ledger);
  return feed;
}

async function openFile(): Promise<IndexFile> {
  if (file?.isCurrent()) return file;
  file?.close();
  file = await IndexFile.open(indexPath(ledger));
  return file;
}

process.on("disconnect", () => file?.isCurrent() && file.flush());
process.on("SIGXFSZ", () => undefined);

serve({
  lastId: async () => openFeed().lastId(),
  advance: async (target) => advance(await openFile(), openFeed(), target),
  async find(query) {
    const open = await openFile();
    return open.read(() => find(shelfOf(open), query));
  },
  async recover(error, mended) {
    if (isBusy(error)) return "busy";
    if (!(error instanceof Outdated || isDamage(error)) || mended >= MOST_REBUILDS) return undefined;
    await file?.discard();
    return "mended";
  },
  explain: (error) =>
    `The search index ${indexPath(ledger)} is unusable: ${messageOf(error)}. Check the disk's free space and the file's permissions. It is safe to delete.`,
});
