// A backlog under the core's real quotas, and each of the agent's tools.

import { setTimeout as sleep } from "node:timers/promises";
import type { ToolArguments } from "./baseline/requests.ts";
import { PRESENCE } from "./contenders.ts";
import { type Benchmark, median, millisecondsOf } from "./measure.ts";
import { prose, turns } from "./turns.ts";

const NAMESPACE = `${PRESENCE}/episodic`;
const CALLS = 600;

const backlog: Benchmark = {
  name: "backlog under real quotas, 10 ms an item",
  unit: "rows/min",
  target: 20,
  rounds: 1,
  conditions: { quotas: true, itemCostMs: 10 },
  async measure(contender) {
    const count = 12_000;
    await contender.preload(turns(count));
    await contender.deliver();
    // Two windows, ending just before a third could open.
    await sleep(119_500);
    return (count - (await contender.pending())) / 2;
  },
};

interface Seeds {
  rows: number;
  bytes: number;
}

/** The median of calls made one at a time, after as many again to warm both sides. */
function tool(name: string, variant: string, seeds: Seeds, args: (id: string) => ToolArguments, target = 2): Benchmark {
  return {
    name: `${name}${variant}`,
    unit: "µs",
    target,
    rounds: 3,
    conditions: { quotas: false },
    async measure(contender, sandbox) {
      const ids: string[] = [];
      while (ids.length < seeds.rows) {
        const row = { namespace: NAMESPACE, content: `${ids.length} ${prose(seeds.bytes)}` };
        ids.push((await sandbox.admin<{ objectId: string }>("POST /musubi/seed", row)).objectId);
      }
      await contender.deliver();
      const samples: number[] = [];
      for (let call = 0; call < CALLS; call++) {
        const own = args(ids[call % ids.length] ?? "");
        samples.push(1000 * (await millisecondsOf(() => contender.useTool(name, own))));
      }
      return median(samples.slice(CALLS / 2));
    },
  };
}

const remember: Benchmark = {
  name: "memory_store, against the original",
  unit: "µs",
  target: 2,
  rounds: 1,
  conditions: { quotas: false },
  async measure(contender) {
    await contender.deliver();
    const samples: number[] = [];
    while (samples.length < 101) {
      const content = `${samples.length} ${prose(400)}`;
      samples.push(1000 * (await millisecondsOf(() => contender.remember(content))));
    }
    return median(samples);
  },
};

const none: Seeds = { rows: 0, bytes: 0 };
const address = (id: string): ToolArguments => ({ plane: "episodic", namespace: NAMESPACE, object_id: id });

export const memoryBenchmarks: Benchmark[] = [
  tool("memory_search", ", 10 hits", { rows: 10, bytes: 400 }, () => ({ query: "deploy review" })),
  tool("memory_search", ", 50 hits", { rows: 50, bytes: 400 }, () => ({ query: "deploy review", limit: 50 })),
  tool("musubi_recent", ", 10 hits", { rows: 10, bytes: 400 }, () => ({})),
  tool("memory_get", ", 400 B", { rows: 1, bytes: 400 }, address),
  tool("memory_get", ", 30 KB", { rows: 1, bytes: 30_000 }, address),
  tool("musubi_think", "", none, () => ({ toPresence: "all", content: prose(400) })),
  tool("musubi_forget", "", { rows: CALLS, bytes: 400 }, (id) => ({ object_id: id })),
  // Ours syncs three commits and the baseline none, so the goal here is to cost no more.
  tool(
    "memory_store",
    ", against no disk at all",
    none,
    () => ({ content: `${crypto.randomUUID()} ${prose(400)}` }),
    1,
  ),
  remember,
  backlog,
];
