// The original's capture hook and delivery worker. Of its error handling, only what a benchmark meets is here: 429.

import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { HostedTurn } from "../../scripts/harness/host.ts";
import { Outbox, type Row, sha256 } from "./outbox.ts";

const TICK_MS = 1000;

interface Message {
  role: string;
  content: string | { type: string; text: string }[];
}

export interface Core {
  baseUrl: string;
  token: string;
}

export class BaselinePlugin {
  readonly outbox: Outbox;
  readonly #core: Core;
  readonly #namespace: string;
  readonly #stopping: AbortController = new AbortController();
  #tick: NodeJS.Timeout | undefined;
  #pass: Promise<unknown> | undefined;

  constructor(stateDir: string, core: Core, presence: string) {
    this.outbox = new Outbox(join(stateDir, "delivery-outbox.sqlite"));
    this.#core = core;
    this.#namespace = `${presence}/episodic`;
  }

  start(): void {
    this.#tick = setInterval(() => this.#kick(), TICK_MS);
    this.#kick();
  }

  async stop(): Promise<void> {
    clearInterval(this.#tick);
    this.#stopping.abort();
    await this.#pass;
    this.outbox.close();
  }

  endTurn({ event, context }: HostedTurn): void {
    const messages = event.messages as Message[];
    const answered = messages.findLastIndex((message) => message.role === "assistant" && textOf(message));
    const asked = messages.findLast((message, at) => at < answered && message.role === "user" && textOf(message));
    const content = `User:\n${textOf(asked)}\n\nAssistant:\n${textOf(messages[answered])}`;
    if (utf8Length(content) > 32_768) throw new Error("no benchmark sends a turn this long");
    const sourceRef = `agent-end:${event.runId}`;
    const tags = ["src:openclaw-agent-end", `ref:${sourceRef}`];
    const key = `openclaw-mirror:${sourceRef}`;
    this.outbox.enqueue({ key, namespace: this.#namespace, agentId: context.agentId, content, tags, sourceRef });
    this.#kick();
  }

  /** The store tool, which polls its row. */
  async remember(content: string): Promise<void> {
    const [key, tags] = [`openclaw-remember:${randomUUID()}`, ["src:openclaw-agent-remember"]];
    this.outbox.enqueue({ key, namespace: this.#namespace, agentId: "main", content, tags, sourceRef: key });
    this.#kick();
    while (this.outbox.byKey(key).state !== "verified") await sleep(30);
  }

  /** One pass: it claims up to 20 rows and delivers them one at a time. Says how many. */
  async drainOnce(): Promise<number> {
    const rows = this.outbox.claim();
    for (const row of rows) await this.#deliver(row);
    return rows.length;
  }

  /** A kick during a pass is dropped, and a finished pass does not start another. */
  #kick(): void {
    if (!this.#tick || this.#pass) return;
    this.#pass = this.drainOnce()
      .catch((error: unknown) => this.#stopping.signal.aborted || Promise.reject(error))
      .finally(() => (this.#pass = undefined));
  }

  async #deliver(row: Row): Promise<void> {
    const { namespace, content, importance } = row;
    const tags = [...(JSON.parse(row.tags_json) as string[]), `openclaw:idem-${row.idem_key}`];
    const body = JSON.stringify({ namespace, content, importance, tags });
    const { object_id: id } = await this.request<{ object_id: string }>("/v1/episodic", body, row.idem_key);
    this.outbox.run("UPDATE delivery_outbox SET state = 'accepted', object_id = ? WHERE id = ?", id, row.id);
    const stored = await this.request<Row>(`/v1/episodic/${id}?namespace=${encodeURIComponent(namespace)}`);
    if (stored.object_id !== id || stored.namespace !== namespace || sha256(stored.content) !== row.content_sha256) {
      throw new Error("the readback differs");
    }
    const verified = "UPDATE delivery_outbox SET state = 'verified', content = NULL, verified_at_ms = ? WHERE id = ?";
    this.outbox.run(verified, Date.now(), row.id);
  }

  async request<T>(path: string, body?: string, key?: string): Promise<T> {
    const headers = {
      authorization: `Bearer ${this.#core.token}`,
      accept: "application/json",
      "content-type": "application/json",
      "x-request-id": randomUUID(),
      ...(key && { "idempotency-key": key }),
    };
    const signal = AbortSignal.any([this.#stopping.signal, AbortSignal.timeout(30_000)]);
    const response = await fetch(this.#core.baseUrl + path, { headers, signal, ...(body && { method: "POST", body }) });
    const reply = (await response.json()) as T;
    if (response.ok) return reply;
    if (response.status !== 429) throw new Error(`Musubi answered ${response.status}`);
    await sleep(Number(response.headers.get("retry-after")) * 1000, undefined, { signal: this.#stopping.signal });
    return this.request(path, body, key);
  }
}

function textOf(message: Message | undefined): string {
  const content = message?.content ?? "";
  if (typeof content === "string") return content.trim();
  const texts = content.filter((part) => part.type === "text").map((part) => part.text);
  return texts.join("\n").trim();
}

function utf8Length(text: string): number {
  let bytes = 0;
  for (const character of text) {
    const point = character.codePointAt(0) ?? 0;
    bytes += point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x1_0000 ? 3 : 4;
  }
  return bytes;
}
