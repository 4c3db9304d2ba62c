-- Times are in milliseconds since 1970.

CREATE TABLE models (
    name    TEXT PRIMARY KEY,
    time    INTEGER NOT NULL,
    version TEXT NOT NULL,
    file    BLOB NOT NULL
) STRICT;

-- The values of the events that operators have marked as false positives. They outlast the events.
CREATE TABLE marks (
    event  TEXT NOT NULL,
    target TEXT NOT NULL,
    value  TEXT NOT NULL,
    time   INTEGER NOT NULL,
    author TEXT NOT NULL,
    UNIQUE (event, target, value)
) STRICT;
