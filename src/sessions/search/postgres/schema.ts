/** Holds nothing but the index, so that it can be dropped, and left out of a dump. */
export const SEARCH_SCHEMA = "kerux_search";

/** An index of any other format is built anew. */
export const FORMAT = 2;

const TEXT = 'TEXT COLLATE "C" NOT NULL';

// `lexemes` finds the messages that may match, and `tokens` decides: a tsvector holds neither every position nor more
// than 1 MB. The trigrams of `words` find words by a part of them, as on SQLite.
export const CREATE_TABLES = `
  -- IF NOT EXISTS would need the privilege even then.
  DO $$ BEGIN IF to_regnamespace('${SEARCH_SCHEMA}') IS NULL THEN CREATE SCHEMA ${SEARCH_SCHEMA}; END IF; END $$;
  DROP TABLE IF EXISTS ${["state", "messages", "words"].map((table) => `${SEARCH_SCHEMA}.${table}`)};
  CREATE TABLE ${SEARCH_SCHEMA}.state AS
    SELECT ${FORMAT} AS format, 'steps'::regclass::oid AS ledger, 0::BIGINT AS cursor;
  CREATE TABLE ${SEARCH_SCHEMA}.messages (
    id BIGINT PRIMARY KEY, session ${TEXT}, source ${TEXT}, role ${TEXT}, at BIGINT NOT NULL, size BIGINT NOT NULL,
    text ${TEXT}, tokens ${TEXT}, lexemes TSVECTOR NOT NULL
  );
  CREATE INDEX messages_lexemes ON ${SEARCH_SCHEMA}.messages USING gin (lexemes);
  CREATE INDEX messages_session ON ${SEARCH_SCHEMA}.messages (session);
  CREATE TABLE ${SEARCH_SCHEMA}.words (id BIGINT GENERATED ALWAYS AS IDENTITY, word ${TEXT} PRIMARY KEY);`;
