-- Times are in milliseconds since 1970.

-- `file` is as it was uploaded, unpacked.
CREATE TABLE address_lists (
    name    TEXT PRIMARY KEY,
    time    INTEGER NOT NULL,
    entries INTEGER NOT NULL,
    file    BLOB NOT NULL
) STRICT;

-- Each source's last ban. One that has ended stays a while, so that the next can be longer.
CREATE TABLE bans (
    address TEXT PRIMARY KEY,
    since   INTEGER NOT NULL,
    until   INTEGER NOT NULL,
    count   INTEGER NOT NULL,
    cause   TEXT NOT NULL,
    proxied INTEGER NOT NULL,
    site    TEXT,
    author  TEXT,
    comment TEXT NOT NULL
) STRICT, WITHOUT ROWID;
