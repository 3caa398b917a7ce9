/** The copies of chats' files that every node can reach, in pieces. Part of format 1. */
export const FILES_TABLE = `
  CREATE TABLE files (
    profile TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    piece BIGINT NOT NULL,
    pieces BIGINT NOT NULL,
    conversation TEXT COLLATE "C",
    at BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (profile, name, piece)
  );
  -- Most are compressed already.
  ALTER TABLE files ALTER bytes SET STORAGE EXTERNAL;
  CREATE INDEX files_conversation ON files USING hash (conversation);
`;
