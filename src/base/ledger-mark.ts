/** What a home's file says of the ledger that its nodes have used. */
export interface Mark {
  file: string;
  address: string;
  id: string | undefined;
}
