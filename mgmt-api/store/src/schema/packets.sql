-- The filter's counters for `step` seconds from `time`, as a JSON object.
CREATE TABLE packets (
    step INTEGER NOT NULL,
    time INTEGER NOT NULL,
    counters TEXT NOT NULL,
    PRIMARY KEY (step, time)
) STRICT, WITHOUT ROWID;
