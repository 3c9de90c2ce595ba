import { registerGates } from "../../core/gates.ts";
import { type Api, type PluginEntry, attach, isLive } from "../../core/plugin.ts";
import { registerRpc } from "../../core/rpc.ts";

const plugin: PluginEntry = {
  id: "clawherd",
  name: "Clawherd",
  register(api: Api): void {
    if (!isLive(api)) return;
    const runtime = attach(api, "clawherd", "clawherd-runtime");
    registerGates(api, "clawherd", runtime);
    registerRpc(api, "clawherd.status", "read", (authority) => runtime.call("status", null, authority));
  },
};

export default plugin;
