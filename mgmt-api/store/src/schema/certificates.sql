-- The sites' certificates. `chain` and `key` are PEM.
CREATE TABLE certificates (
    name      TEXT PRIMARY KEY,
    chain     TEXT NOT NULL,
    key       TEXT NOT NULL,
    -- The URL of the ACME directory that issued it, if one did.
    directory TEXT
) STRICT;
