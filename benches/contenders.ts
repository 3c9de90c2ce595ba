// Clawherd and the baseline behind one interface, each in a fresh state dir against a freshly reset stand-in.

import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { actorIn, overSocket } from "../scripts/harness/cli.ts";
import { type HostedTurn, StubHost } from "../scripts/harness/host.ts";
import { PACKAGE, TARGET } from "../scripts/harness/paths.ts";
import type { Sandbox } from "../scripts/harness/sandbox.ts";
import { until } from "../scripts/harness/wait.ts";
import { type ToolArguments, plainRequests } from "./baseline/requests.ts";
import { BaselinePlugin, type Core } from "./baseline/plugin.ts";

export const PRESENCE = "me/main";

export interface Contender {
  /** Resolves, or returns, once the turn is synced to disk. */
  endTurn(turn: HostedTurn): Promise<void> | void;
  /** Asks for status, and returns how many turns are not yet verified. */
  pending(): Promise<number> | number;
  /** Queues turns without delivering them, by the quickest way. It is never timed. */
  preload(turns: HostedTurn[]): Promise<void>;
  /** Starts delivering as the plugin ships. */
  deliver(): Promise<void> | void;
  /** Delivers what is preloaded as fast as it can, and resolves when all is verified. */
  drain(): Promise<void>;
  /** Resolves as soon as this turn, the last that was ended, is verified. */
  verified(turn: HostedTurn): Promise<void>;
  /** Runs a tool, or for the baseline only the requests that the tool makes. */
  useTool(tool: string, args: ToolArguments): Promise<unknown>;
  /** The store tool as it ships: the memory is synced to disk, delivered and verified. */
  remember(content: string): Promise<unknown>;
  stop(): Promise<void>;
}

export interface Conditions {
  quotas: boolean;
  latencyMs?: number;
  itemCostMs?: number;
}

export type Side = "ours" | "baseline";

export async function withContender<T>(
  side: Side,
  sandbox: Sandbox,
  conditions: Conditions,
  measure: (contender: Contender) => Promise<T>,
): Promise<T> {
  await sandbox.admin("POST /musubi/reset");
  await sandbox.admin("POST /musubi/options", { latencyMs: 0, itemCostMs: 0, ...conditions });
  // Not the system's temp dir, which may be in memory, where a sync costs nothing.
  const stateDir = mkdtempSync(join(TARGET, "bench-"));
  const core = { baseUrl: sandbox.urls.musubi, token: await sandbox.token(PRESENCE) };
  const contender = await { ours, baseline }[side](stateDir, core);
  try {
    return await measure(contender);
  } finally {
    await contender.stop();
    rmSync(stateDir, { recursive: true });
  }
}

async function ours(stateDir: string, core: Core): Promise<Contender> {
  const host = await StubHost.load(PACKAGE, stateDir, {
    clawherd: {},
    musubi: { core, presence: { defaultId: PRESENCE } },
  });
  await host.startServices();
  const depth = async (): Promise<number | undefined> =>
    actorIn(await host.status(), `musubi/${PRESENCE}/outbox`)?.queue?.depth;
  const steer = async (action: string): Promise<void> =>
    void (await overSocket(stateDir, "steer", { action, path: "musubi" }));
  await until("the outbox", async () => (await depth()) === 0);
  await steer("pause");
  return {
    endTurn: (turn) => host.endTurn(turn),
    pending: async () => (await depth()) ?? NaN,
    async preload(turns) {
      for (let at = 0; at < turns.length; at += 512) {
        await Promise.all(turns.slice(at, at + 512).map((turn) => host.endTurn(turn)));
      }
    },
    deliver: () => steer("resume"),
    async drain() {
      await steer("resume");
      while ((await depth()) !== 0) await sleep(5);
    },
    async verified() {
      while ((await depth()) !== 0) await sleep(0);
    },
    useTool: (tool, args) => host.useTool(tool, crypto.randomUUID(), args),
    remember: (content) => host.useTool("memory_store", crypto.randomUUID(), { content }),
    stop: () => host.shutDown(),
  };
}

function baseline(stateDir: string, core: Core): Contender {
  const plugin = new BaselinePlugin(stateDir, core, PRESENCE);
  return {
    endTurn: (turn) => plugin.endTurn(turn),
    pending: () => plugin.outbox.status().pending,
    async preload(turns) {
      plugin.outbox.inOneCommit(() => turns.forEach((turn) => plugin.endTurn(turn)));
      await nextTurn();
    },
    deliver: () => plugin.start(),
    // As shipped it waits a second between passes, which would only measure its timer.
    async drain() {
      while ((await plugin.drainOnce()) > 0);
    },
    async verified({ event }) {
      while (plugin.outbox.byKey(`openclaw-mirror:agent-end:${event.runId}`).state !== "verified") await sleep(0);
    },
    useTool: (tool, args) => plainRequests(core, PRESENCE, tool, args),
    remember: (content) => plugin.remember(content),
    stop: () => plugin.stop(),
  };
}
