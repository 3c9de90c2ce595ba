-- Times are milliseconds since the Unix epoch.

-- Undelivered items. Ids are never reused, so an operator's command cannot hit a newer item.
CREATE TABLE outbox (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    queue      TEXT    NOT NULL,
    key        TEXT    NOT NULL,
    -- A hash of queue and key. Keys come in random order, so the smaller their index, the fewer pages a commit writes.
    identity   BLOB    NOT NULL UNIQUE,
    lane       TEXT,
    -- Of each lane, at most one item is 'ready' or 'sending'; the rest are 'waiting' or 'blocked'.
    state      TEXT    NOT NULL,
    digest     BLOB    NOT NULL,
    bytes      INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    -- For a blocked item, when it was blocked.
    due_at     INTEGER NOT NULL,
    -- Set before each attempt, and cleared only when the service is known not to have the item.
    in_doubt   INTEGER NOT NULL DEFAULT 0,
    note       TEXT,
    failures   INTEGER NOT NULL DEFAULT 0,
    strikes    INTEGER NOT NULL DEFAULT 0,
    crashes    INTEGER NOT NULL DEFAULT 0,
    failed_at  INTEGER,
    last_error TEXT
) STRICT;
CREATE INDEX outbox_by_due ON outbox (queue, state, due_at);
CREATE INDEX outbox_by_age ON outbox (queue) WHERE state <> 'blocked';
CREATE INDEX outbox_by_lane ON outbox (queue, lane) WHERE lane IS NOT NULL AND state <> 'blocked';

-- Apart from their rows, so that a change of state does not rewrite them.
CREATE TABLE payloads (
    id      INTEGER PRIMARY KEY,
    payload TEXT NOT NULL
) STRICT;

-- What is left of a delivered item: enough to know a repeat, and none of its content.
CREATE TABLE receipts (
    identity     BLOB    NOT NULL UNIQUE,
    digest       BLOB    NOT NULL,
    receipt      TEXT    NOT NULL,
    delivered_at INTEGER NOT NULL
) STRICT;

-- Running totals, so that neither status nor a quota counts rows.
CREATE TABLE queues (
    name         TEXT    PRIMARY KEY,
    depth        INTEGER NOT NULL,
    blocked      INTEGER NOT NULL,
    bytes        INTEGER NOT NULL,
    delivered_at INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE registry (
    key      TEXT    PRIMARY KEY,
    revision INTEGER NOT NULL,
    value    TEXT    NOT NULL
) STRICT, WITHOUT ROWID;

-- One row per applied registry command. Its number is the revision that the command wrote.
CREATE TABLE commands (
    revision   INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT    NOT NULL UNIQUE,
    applied_at INTEGER NOT NULL
) STRICT;

-- The gate's newest decisions, each as the JSON that `clawherd decisions` prints.
CREATE TABLE decisions (
    id       INTEGER PRIMARY KEY,
    outcome  TEXT NOT NULL,
    decision TEXT NOT NULL
) STRICT;
