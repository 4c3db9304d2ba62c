-- Times are milliseconds since 1970. Roles are 'viewer', 'operator' and 'admin'.
CREATE TABLE users (
    name          TEXT PRIMARY KEY COLLATE NOCASE,
    role          TEXT NOT NULL,
    -- argon2id, as a PHC string.
    password_hash TEXT NOT NULL,
    created       INTEGER NOT NULL,
    -- Grows with each change of the role or the password.
    changed       INTEGER NOT NULL
) STRICT;

CREATE TABLE tokens (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    name      TEXT NOT NULL,
    -- NULL for the local operator.
    owner     TEXT COLLATE NOCASE REFERENCES users ON DELETE CASCADE,
    role      TEXT NOT NULL,
    created   INTEGER NOT NULL,
    expires   INTEGER NOT NULL,
    last_used INTEGER,
    -- SHA-256 of the secret.
    hash      BLOB NOT NULL UNIQUE
) STRICT;

CREATE TABLE audit (
    id      INTEGER PRIMARY KEY,
    time    INTEGER NOT NULL,
    actor   TEXT NOT NULL,
    token   TEXT,
    address TEXT,
    action  TEXT NOT NULL,
    detail  TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_action ON audit (action);
