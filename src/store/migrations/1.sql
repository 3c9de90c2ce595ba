-- Times are milliseconds since the Unix epoch.

-- Undelivered items. Ids are never reused, so an operator's command cannot hit a newer item.
CREATE TABLE outbox (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    queue      TEXT    NOT NULL,
    key        TEXT    NOT NULL,
    lane       TEXT,
    -- Of each lane, at most one item is 'ready' or 'sending'; the rest are 'waiting' or 'blocked'.
    state      TEXT    NOT NULL,
    digest     BLOB    NOT NULL,
    bytes      INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    due_at     INTEGER NOT NULL,
    -- Set before each attempt, and cleared only when the service is known not to have the item.
    in_doubt   INTEGER NOT NULL DEFAULT 0,
    note       TEXT,
    failures   INTEGER NOT NULL DEFAULT 0,
    strikes    INTEGER NOT NULL DEFAULT 0,
    crashes    INTEGER NOT NULL DEFAULT 0,
    failed_at  INTEGER,
    last_error TEXT,
    UNIQUE (queue, key)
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
    queue        TEXT    NOT NULL,
    key          TEXT    NOT NULL,
    digest       BLOB    NOT NULL,
    receipt      TEXT    NOT NULL,
    delivered_at INTEGER NOT NULL,
    UNIQUE (queue, key)
) STRICT;

-- Running totals, so that neither status nor a quota counts rows.
CREATE TABLE queues (
    name         TEXT    PRIMARY KEY,
    depth        INTEGER NOT NULL,
    blocked      INTEGER NOT NULL,
    bytes        INTEGER NOT NULL,
    delivered_at INTEGER
) STRICT, WITHOUT ROWID;

CREATE TRIGGER count_added AFTER INSERT ON outbox BEGIN
    INSERT INTO queues (name, depth, blocked, bytes)
    VALUES (new.queue, new.state <> 'blocked', new.state = 'blocked', new.bytes)
    ON CONFLICT DO UPDATE
    SET depth = depth + excluded.depth, blocked = blocked + excluded.blocked, bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER count_blocked AFTER UPDATE OF state ON outbox
WHEN (old.state = 'blocked') <> (new.state = 'blocked') BEGIN
    UPDATE queues
    SET depth = depth + iif(new.state = 'blocked', -1, 1), blocked = blocked + iif(new.state = 'blocked', 1, -1)
    WHERE name = new.queue;
END;

CREATE TRIGGER count_removed AFTER DELETE ON outbox BEGIN
    UPDATE queues
    SET depth = depth - (old.state <> 'blocked'), blocked = blocked - (old.state = 'blocked'), bytes = bytes - old.bytes
    WHERE name = old.queue;
    DELETE FROM payloads WHERE id = old.id;
END;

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
