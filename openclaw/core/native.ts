// The whole native surface, as addon/src/lib.rs exports it.

import { createRequire } from "node:module";
import { type Authority, VERSION } from "./api.generated.ts";

export interface Bridge {
  send(id: number, authority: Authority, request: string): void;
  stop(id: number, afterDelivering: boolean): void;
  stopBlocking(afterDelivering: boolean): string;
}

export interface Addon {
  version(): string;
  askGateway(stateDir: string, request: string): Promise<string>;
  Bridge: new (stateDir: string, receive: (messages: string) => void) => Bridge;
}

/** Each call from another copy of this file maps another image for good, so only the shared runtime calls it. */
export function loadAddon(): Addon {
  const require = createRequire(import.meta.url);
  let addon: Addon;
  try {
    addon = require("./clawherd.node") as Addon;
  } catch (cause) {
    const platform = `${process.platform}-${process.arch}`;
    throw new Error(`Clawherd's addon does not load on ${platform}; reinstall Clawherd (${String(cause)})`, { cause });
  }
  if (addon.version() !== VERSION) {
    throw new Error(`Clawherd's addon is ${addon.version()} but its plugins are ${VERSION}; reinstall Clawherd`);
  }
  return addon;
}
