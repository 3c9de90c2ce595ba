// Capture, delivery and status, through the packaged plugins' own hooks and RPC methods.

import { performance } from "node:perf_hooks";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { HostedTurn } from "../scripts/harness/host.ts";
import type { Contender } from "./contenders.ts";
import { type Benchmark, median, millisecondsOf } from "./measure.ts";
import { turns } from "./turns.ts";

/** Ends `together` turns at a time, and waits until each is on disk. */
async function endInBursts(contender: Contender, all: HostedTurn[], together: number): Promise<void> {
  for (let at = 0; at < all.length; at += together) {
    await Promise.all(all.slice(at, at + together).map((turn) => contender.endTurn(turn)));
    await nextTurn();
  }
}

/** With `delivering`, both deliver meanwhile as they ship, which for us is some fifty times as many rows. */
function captureRate(name: string, target: number, count: number, bytes: number, delivering = false): Benchmark {
  return {
    name,
    unit: "turns/s",
    target,
    rounds: 5,
    conditions: { quotas: true },
    async measure(contender) {
      const all = turns(count, { bytes });
      if (delivering) await contender.deliver();
      return (1000 * count) / (await millisecondsOf(() => endInBursts(contender, all, 64)));
    },
  };
}

/** All the time that the event loop is not idle, answers included. Delivery is off, or the baseline would pay for it. */
function timeOnNode(name: string, together: number, messages: number): Benchmark {
  return {
    name,
    unit: "µs",
    target: 10,
    rounds: 5,
    conditions: { quotas: true },
    async measure(contender) {
      const [warmUp, all] = [turns(256, { messages }), turns(2048, { messages })];
      await endInBursts(contender, warmUp, together);
      const before = performance.eventLoopUtilization();
      await endInBursts(contender, all, together);
      return (1000 * performance.eventLoopUtilization(before).active) / all.length;
    },
  };
}

function drain(latencyMs: number, target: number, count: number, rounds: number): Benchmark {
  return {
    name: `drain, no quotas, ${latencyMs} ms latency`,
    unit: "rows/s",
    target,
    rounds,
    conditions: { quotas: false, latencyMs },
    async measure(contender) {
      await contender.preload(turns(count));
      return (1000 * count) / (await millisecondsOf(() => contender.drain()));
    },
  };
}

const secondOfTwo: Benchmark = {
  name: "capture to verified, second of two turns",
  unit: "ms",
  target: 50,
  rounds: 1,
  conditions: { quotas: true },
  async measure(contender) {
    await contender.deliver();
    const samples: number[] = [];
    for (let sample = 0; sample < 11; sample++) {
      // Spread evenly over the baseline's one-second tick.
      await sleep(45 + sample * 91);
      const [first, second] = turns(2) as [HostedTurn, HostedTurn];
      const bothEnd = (): Promise<unknown> => Promise.all([contender.endTurn(first), contender.endTurn(second)]);
      samples.push(await millisecondsOf(() => bothEnd().then(() => contender.verified(second))));
    }
    return median(samples);
  },
};

const status: Benchmark = {
  name: "status with 100,000 queued rows",
  unit: "ms",
  target: 100,
  rounds: 1,
  conditions: { quotas: true },
  async measure(contender) {
    await contender.preload(turns(100_000, { bytes: 400 }));
    if ((await contender.pending()) !== 100_000) throw new Error("status does not count the rows");
    const samples: number[] = [];
    for (let sample = 0; sample < 21; sample++) samples.push(await millisecondsOf(() => contender.pending()));
    return median(samples);
  },
};

export const captureBenchmarks: Benchmark[] = [
  captureRate("capture, 64 sessions", 5, 6400, 2048),
  captureRate("capture, 64 sessions, while delivering", 5, 6400, 2048, true),
  captureRate("capture, 64 sessions, 200 B turns", 2, 6400, 200),
  captureRate("capture, 64 sessions, 30 KB turns", 2, 1280, 30_000),
  timeOnNode("Node's thread per capture, 64 sessions", 64, 2),
  timeOnNode("Node's thread per capture, 64 sessions, 500 messages", 64, 500),
  timeOnNode("Node's thread per capture, one at a time", 1, 2),
  drain(0, 3, 4000, 3),
  drain(20, 20, 400, 1),
  secondOfTwo,
  status,
];
