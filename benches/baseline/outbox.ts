// The original Musubi plugin's outbox (2.0.x), rebuilt from a description of its algorithm: one synchronous
// connection on Node's thread, fully synced, each statement prepared anew and each write its own commit.

import { createHash } from "node:crypto";
import { DatabaseSync, type SQLInputValue } from "node:sqlite";

const CLAIM_SIZE = 20;
const LEASE_MS = 120_000;

export interface NewRow {
  key: string;
  namespace: string;
  agentId: string;
  content: string;
  tags: string[];
  sourceRef: string;
}

export interface Row {
  id: number;
  idem_key: string;
  content_sha256: string;
  namespace: string;
  agent_id: string;
  content: string;
  tags_json: string;
  source_ref: string;
  importance: number;
  state: string;
  object_id: string | null;
  attempts: number;
}

export function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

export class Outbox {
  readonly #db: DatabaseSync;

  constructor(path: string) {
    this.#db = new DatabaseSync(path);
    this.#db.exec(`
      PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA busy_timeout = 15000;
      CREATE TABLE delivery_outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT, idem_key TEXT NOT NULL UNIQUE, content_sha256 TEXT NOT NULL,
        namespace TEXT NOT NULL, agent_id TEXT, content TEXT, tags_json TEXT NOT NULL, source_ref TEXT NOT NULL,
        importance INTEGER NOT NULL, state TEXT NOT NULL, object_id TEXT, lease_owner TEXT, last_error TEXT,
        created_at_ms INTEGER NOT NULL, attempts INTEGER NOT NULL DEFAULT 0, next_try_at_ms INTEGER NOT NULL,
        consecutive_failures INTEGER NOT NULL DEFAULT 0, leased_at_ms INTEGER, verified_at_ms INTEGER,
        died_at_ms INTEGER);
      CREATE INDEX delivery_due ON delivery_outbox (state, next_try_at_ms);`);
  }

  run(sql: string, ...values: SQLInputValue[]): void {
    this.#db.prepare(sql).run(...values);
  }

  inOneCommit<T>(work: () => T): T {
    this.#db.exec("BEGIN IMMEDIATE");
    const result = work();
    this.#db.exec("COMMIT");
    return result;
  }

  enqueue({ key, namespace, agentId, content, tags, sourceRef }: NewRow): void {
    const [hash, tagsJson, now] = [sha256(content), JSON.stringify(tags), Date.now()];
    this.run(
      `INSERT INTO delivery_outbox (idem_key, content_sha256, namespace, agent_id, content, tags_json, source_ref,
         importance, state, created_at_ms, next_try_at_ms)
       VALUES (?, ?, ?, ?, ?, ?, ?, 5, 'pending', ?, ?) ON CONFLICT (idem_key) DO NOTHING`,
      key,
      hash,
      namespace,
      agentId,
      content,
      tagsJson,
      sourceRef,
      now,
      now,
    );
    const row = this.byKey(key);
    const stored = [row.content_sha256, row.namespace, row.source_ref, row.agent_id, row.tags_json];
    if ([hash, namespace, sourceRef, agentId, tagsJson].some((value, at) => value !== stored[at])) {
      throw new Error("the key is taken by another memory");
    }
  }

  byKey(key: string): Row {
    return this.#db.prepare("SELECT * FROM delivery_outbox WHERE idem_key = ?").get(key) as unknown as Row;
  }

  claim(): Row[] {
    const now = Date.now();
    return this.inOneCommit(() => {
      this.run(
        "UPDATE delivery_outbox SET state = 'pending', attempts = attempts + 1 WHERE state = 'inflight' AND leased_at_ms < ?",
        now - LEASE_MS,
      );
      const due = this.#db.prepare(
        "SELECT id FROM delivery_outbox WHERE state IN ('pending', 'accepted') AND next_try_at_ms <= ? ORDER BY id LIMIT ?",
      );
      const ids = due.all(now, CLAIM_SIZE).map((row) => row.id);
      if (ids.length === 0) return [];
      const among = `id IN (${ids.join()})`;
      this.run(
        `UPDATE delivery_outbox SET state = 'inflight', leased_at_ms = ?, lease_owner = ? WHERE ${among}`,
        now,
        process.pid,
      );
      return this.#db.prepare(`SELECT * FROM delivery_outbox WHERE ${among} ORDER BY id`).all() as unknown as Row[];
    });
  }

  status(): { pending: number } {
    const open = "state IN ('pending', 'inflight', 'accepted')";
    const aggregate = this.#db.prepare(`
      SELECT total(${open}) AS pending, total(state = 'dead') AS dead,
        total(state = 'dead' AND died_at_ms > ?) AS recentDead, min(iif(${open}, created_at_ms, NULL)) AS oldest,
        max(iif(${open}, consecutive_failures, 0)) AS failures, max(verified_at_ms) AS lastVerified
      FROM delivery_outbox`);
    return aggregate.get(Date.now() - 86_400_000) as { pending: number };
  }

  close(): void {
    this.#db.close();
  }
}
