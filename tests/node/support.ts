import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { actorIn, statusOf } from "../../scripts/harness/cli.ts";
import { until } from "../../scripts/harness/wait.ts";

export const OUTBOX = "musubi/me/main/outbox";

export async function musubiConfig(sandbox) {
  return {
    core: { baseUrl: sandbox.urls.musubi, token: await sandbox.token("me/main") },
    presence: { defaultId: "me/main" },
  };
}

/** Retries in milliseconds, plus any further lines of config.toml. */
export function writeSettings(stateDir, ...lines) {
  mkdirSync(join(stateDir, "clawherd"), { recursive: true });
  const settings = ["outbox.backoff_first = '20ms'", "outbox.backoff_cap = '200ms'", ...lines];
  writeFileSync(join(stateDir, "clawherd/config.toml"), settings.join("\n"));
}

export function scratchDir(t, ...settings) {
  const dir = mkdtempSync(join(tmpdir(), "clawherd-"));
  t.after(() => rmSync(dir, { recursive: true, force: true }));
  writeSettings(dir, ...settings);
  return dir;
}

/** Starts one of the programs of scenarios.ts in a process of its own. */
export function scenario(t, name, setup) {
  const { promise: ended, resolve } = Promise.withResolvers();
  const args = [join(import.meta.dirname, "scenarios.ts"), name, JSON.stringify(setup)];
  const child = execFile(process.execPath, args, { timeout: 90_000 }, (error, stdout, stderr) =>
    resolve({ exit: error?.signal ?? error?.code ?? 0, stdout, stderr }),
  );
  t.after(() => child.kill("SIGKILL"));
  return { child, ended };
}

export function untilStatus(stateDir, what, holds) {
  return until(what, async () => {
    const status = await statusOf(stateDir);
    return holds(status, actorIn(status, OUTBOX)) && status;
  });
}

/** The rows that hold `marker`, once there are `count` of them and nothing is left to deliver. */
export async function verifiedRows(sandbox, stateDir, marker, count) {
  const rows = async () => (await sandbox.rows()).filter((row) => row.content.includes(marker));
  await until(`${count} rows with ${marker}`, async () => (await rows()).length >= count);
  await untilStatus(stateDir, "empty queues", (status) => status.actors.every((actor) => !actor.queue?.depth));
  return rows();
}

/** Each row was written once, and read back. */
export const exactlyOnce = (row) => row.reinforcementCount === 0 && row.accessCount > 0;
