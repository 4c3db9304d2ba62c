-- The newest is the one in force. Times are milliseconds since 1970.
CREATE TABLE revisions (
    number     INTEGER PRIMARY KEY,
    time       INTEGER NOT NULL,
    author     TEXT NOT NULL,
    comment    TEXT NOT NULL,
    -- Unless confirmed by then, it gives way to the revision `fallback`.
    confirm_by INTEGER,
    fallback   INTEGER REFERENCES revisions,
    -- JSON, which carries its own format version.
    document   TEXT NOT NULL
) STRICT;
