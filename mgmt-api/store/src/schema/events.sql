-- Numbered in the order of recording. `time` is in milliseconds since 1970, and `record` is the
-- event as JSON, compressed with zlib.
CREATE TABLE events (number INTEGER PRIMARY KEY, time INTEGER NOT NULL, record BLOB NOT NULL) STRICT;

-- The index: see events/segment.rs.
CREATE TABLE segments (
    number INTEGER PRIMARY KEY,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL
) STRICT;
CREATE TABLE columns (
    segment INTEGER NOT NULL REFERENCES segments ON DELETE CASCADE,
    facet INTEGER NOT NULL,
    entries BLOB NOT NULL,
    UNIQUE (segment, facet)
) STRICT;

-- A site's counters for `step` seconds from `time`, as a JSON array. The site '' is the sum of all.
CREATE TABLE traffic (
    step INTEGER NOT NULL,
    time INTEGER NOT NULL,
    site TEXT NOT NULL,
    counters TEXT NOT NULL,
    PRIMARY KEY (step, time, site)
) STRICT, WITHOUT ROWID;
