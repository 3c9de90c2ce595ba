// What every plugin root does: offer its settings, and hold the runtime while its service runs.

import { homedir } from "node:os";
import { listAgentIds } from "openclaw/plugin-sdk/agent-scope-runtime";
import type { OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { isIncognitoSessionKey } from "openclaw/plugin-sdk/routing";
import type { Authority, Caller, Configure, Plugin } from "./api.generated.ts";
import { type Method, type Params, type Result, askGateway } from "./connection.ts";
import { type Holder, sharedRuntime } from "./shared.ts";

export type Api = OpenClawPluginApi;

type Call = <M extends Method>(method: M, params: Params<M>, authority?: Authority) => Promise<Result<M>>;

export interface Attachment {
  /** Calls this process's runtime, and starts one if there is none. */
  call: Call;
  /** Calls the runtime that is running, here or in the Gateway's process, and never starts one. */
  callGateway: Call;
}

export interface PluginEntry {
  id: Plugin;
  name: string;
  kind?: "memory";
  register(api: Api): void;
}

const SHARED_VARIABLE =
  /^(?:(?:https?|all|no)_proxy|USER|NODE_EXTRA_CA_CERTS|OPENCLAW_PROXY_(?:CA_FILE|LOOPBACK_MODE))$/i;

/** Whether this copy may be asked to do anything. In the other modes, touching `api.runtime` throws. */
export function isLive(api: Api): boolean {
  return api.registrationMode !== "cli-metadata" && api.registrationMode !== "setup-only";
}

export function attach(api: Api, plugin: Plugin, serviceId: string): Attachment {
  const shared = sharedRuntime();
  const offer = shared.offer(settingsOf(api, plugin), api.logger);
  const stateDir = (): string => api.runtime.state.resolveStateDir();

  let holder: Holder | undefined;
  let closing = false;
  // This comes before the service's stop at shutdown, and after it on a reload.
  api.on("gateway_stop", () => {
    closing = true;
  });
  api.registerService({
    id: serviceId,
    start({ logger, serviceHealth, stateDir: dir }): void {
      closing = false;
      holder = {
        logger,
        onHealth: (failure) =>
          failure ? serviceHealth?.reportFailure(new Error(failure)) : serviceHealth?.clearFailure(),
      };
      shared.hold(offer, dir, holder);
    },
    async stop(): Promise<void> {
      if (holder) await shared.release(plugin, holder, closing);
    },
  });

  const call: Call = (method, params, authority) => shared.connect(offer, stateDir).call(method, params, authority);
  const callGateway: Call = async (method, params) =>
    shared.isRunning ? call(method, params, "socket") : askGateway(shared.addon, stateDir(), method, params);
  return { call, callGateway };
}

export function callerOf({ agentId, sessionKey }: { agentId?: string; sessionKey?: string }): Caller {
  return { agentId: agentId ?? null, sessionKey: sessionKey ?? null, incognito: isIncognitoSessionKey(sessionKey) };
}

function settingsOf(api: Api, plugin: Plugin): Omit<Configure, "generation"> {
  const { entries = {}, slots, allow = [] } = api.config.plugins ?? {};
  const variables = Object.entries(process.env).filter(([name]) => SHARED_VARIABLE.test(name));
  return {
    plugin,
    owner: api.registrationMode === "full",
    // Copied now: the host revokes a disposed copy's objects.
    config: JSON.parse(JSON.stringify(api.pluginConfig ?? null)) as Configure["config"],
    conversationAccess: entries[plugin]?.hooks?.allowConversationAccess === true,
    env: Object.fromEntries(variables) as Configure["env"],
    selection: {
      configured: Object.keys(entries).filter((id) => entries[id]?.enabled ?? entries[id]?.config),
      memorySlot: slots?.memory ?? null,
      allow: [...allow],
      agents: listAgentIds(api.config),
    },
    surroundings: {
      home: homedir(),
      defaultWorkspace: api.config.agents?.defaults?.workspace?.replace(/^~(?=\/)/, homedir()) ?? null,
      mcpServers: Object.entries(api.config.mcp?.servers ?? {}).map(([name, { transport, command, args, url }]) => ({
        name,
        transport: transport ?? null,
        command: command ?? null,
        args: (args ?? []).map(String),
        url: typeof url === "string" ? url : null,
      })),
    },
  };
}
