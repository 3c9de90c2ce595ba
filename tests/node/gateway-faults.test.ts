// A real Gateway whose addon can be made to panic, and whose Musubi is behind its proxy and a private CA.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { actorIn, clawherd, overSocket, statusOf } from "../../scripts/harness/cli.ts";
import { Gateway } from "../../scripts/harness/gateway.ts";
import { TEST_PACKAGE } from "../../scripts/harness/paths.ts";
import { Sandbox } from "../../scripts/harness/sandbox.ts";
import { OUTBOX, exactlyOnce, scratchDir, untilStatus, verifiedRows, writeSettings } from "./support.ts";

const sandbox = await Sandbox.start("--tls");
const caFile = join(scratchDir({ after }), "ca.pem");
writeFileSync(caFile, sandbox.urls.caPem);
await sandbox.admin("POST /proxy/map", { host: "musubi.test", port: Number(new URL(sandbox.urls.musubi).port) });

const unresolved = { source: "env", provider: "default", id: "NOT_SET" };
const gateway = await Gateway.prepare(sandbox, {
  packageDir: TEST_PACKAGE,
  musubi: {
    core: {
      baseUrl: "https://musubi.test",
      token: await sandbox.token("me/main"),
      perAgentTokens: { rin: unresolved },
    },
    presence: { defaultId: "me/main", perAgent: { rin: "rin/main" } },
  },
  config: { proxy: { proxyUrl: sandbox.urls.proxy } },
  env: { NODE_EXTRA_CA_CERTS: caFile },
});
const { stateDir } = gateway;
writeSettings(stateDir);
after(() => gateway.discard().finally(() => sandbox.stop()));
await gateway.start();

const crash = (path, containing, times) =>
  overSocket(stateDir, "injectFault", { path, containing, times, blockMs: null });

test("a secret that does not resolve turns off its account, and neither the Gateway nor any other", async () => {
  const { problems } = await untilStatus(stateDir, "the accounts", (_, outbox) => outbox?.state === "running");
  assert.deepEqual(
    problems.map((problem) => problem.path),
    ["musubi/rin/main"],
  );
  assert.match(
    problems[0].message,
    /^plugins\.entries\.musubi\.config\.core\.perAgentTokens\.rin is a secret reference/,
  );
});

test("delivery goes through the Gateway's proxy and trusts its extra CA", async () => {
  await gateway.turn("a", "by proxy");
  assert.ok((await verifiedRows(sandbox, stateDir, "by proxy", 1)).every(exactlyOnce));
  assert.deepEqual(new Set(await sandbox.admin("GET /proxy/targets")), new Set(["musubi.test:443"]));
});

test("panics restart their actors, a repeat offender is parked, and the Gateway lives", async () => {
  const { pid } = await statusOf(stateDir);
  await crash("store", "", 1);
  await crash("sessions/", "bumpy", 1);
  await crash(OUTBOX, "poisonous", 1000);
  await gateway.turn("a", "poisonous words");
  await gateway.turn("a", "bumpy words");
  assert.ok((await verifiedRows(sandbox, stateDir, "bumpy", 1)).every(exactlyOnce));

  const status = await untilStatus(stateDir, "the restart", (_, outbox) => outbox.restarts === 3);
  assert.deepEqual([status.pid, actorIn(status, "store").restarts, actorIn(status, OUTBOX).queue.blocked], [pid, 1, 1]);
  const [{ id }] = JSON.parse((await clawherd(stateDir, "queue", "list", "--json")).stdout).items;
  assert.match((await clawherd(stateDir, "queue", "show", String(id))).stdout, /poisonous words/);
});
