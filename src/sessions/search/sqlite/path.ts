import { dirname, join } from "node:path";

export const indexPath = (ledger: string): string => join(dirname(ledger), "kerux-search.db");
