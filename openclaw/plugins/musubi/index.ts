import { isIncognitoSessionKey } from "openclaw/plugin-sdk/routing";
import { type Api, type PluginEntry, attach, isLive } from "../../core/plugin.ts";
import { transcriptEnd } from "../../core/transcript.ts";

const plugin: PluginEntry = {
  id: "musubi",
  name: "Musubi memory",
  kind: "memory",
  register(api: Api): void {
    if (!isLive(api)) return;
    const call = attach(api, "musubi", "musubi-memory");

    // The host does not wait for this hook, so the turn is handed over before the first await.
    api.on("agent_end", async (event, context): Promise<void> => {
      await call("turnEnded", {
        sessionKey: context.sessionKey ?? null,
        agentId: context.agentId ?? null,
        runId: event.runId ?? context.runId ?? null,
        trigger: context.trigger ?? null,
        incognito: isIncognitoSessionKey(context.sessionKey),
        messages: transcriptEnd(event.messages),
      });
    });
  },
};

export default plugin;
