import type { Sandbox } from "../scripts/harness/sandbox.ts";
import { type Conditions, type Contender, withContender } from "./contenders.ts";

export interface Benchmark {
  name: string;
  /** A rate ends in "/s" or "/min". Anything else is a time, of which less is better. */
  unit: string;
  target: number;
  rounds: number;
  conditions: Conditions;
  measure(contender: Contender, sandbox: Sandbox): Promise<number>;
}

export interface Result {
  name: string;
  unit: string;
  ours: number;
  baseline: number;
  ratio: number;
  target: number;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

export async function millisecondsOf(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The two sides take turns, so that a change in the machine's load falls on both. */
export async function compare(sandbox: Sandbox, benchmark: Benchmark): Promise<Result> {
  const { name, unit, target, rounds, conditions, measure } = benchmark;
  const samples = { ours: [] as number[], baseline: [] as number[] };
  for (let round = 0; round < rounds; round++) {
    for (const side of ["ours", "baseline"] as const) {
      samples[side].push(await withContender(side, sandbox, conditions, (contender) => measure(contender, sandbox)));
    }
  }
  const [ours, baseline] = [median(samples.ours), median(samples.baseline)];
  return { name, unit, ours, baseline, ratio: /\/(s|min)$/.test(unit) ? ours / baseline : baseline / ours, target };
}
