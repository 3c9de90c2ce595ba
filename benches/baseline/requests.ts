// The requests behind each tool, made with plain `fetch` on kept-alive connections: no checks, no text, no disk.

import type { Core } from "./plugin.ts";

export interface ToolArguments {
  query?: string;
  content?: string;
  object_id?: string;
  [other: string]: unknown;
}

const LIVE_STATES = ["provisional", "matured", "promoted"];

export async function plainRequests(core: Core, presence: string, tool: string, args: ToolArguments): Promise<unknown> {
  const send = async (method: string, path: string, body?: object, extra?: object): Promise<{ object_id: string }> => {
    const headers = { authorization: `Bearer ${core.token}`, "content-type": "application/json", ...extra };
    const response = await fetch(`${core.baseUrl}/v1/${path}`, {
      method,
      headers,
      ...(body && { body: JSON.stringify(body) }),
    });
    if (!response.ok) throw new Error(`Musubi answered ${response.status}`);
    return (await response.json()) as { object_id: string };
  };
  const namespace = `${presence}/episodic`;
  const object = (id: string | undefined): string => `episodic/${id}?namespace=${namespace}`;
  const { query, content, object_id: id, limit = 10 } = args;
  switch (tool) {
    case "memory_search": {
      const planes = ["curated", "concept", "episodic", "artifact"];
      return send("POST", "retrieve", { planes, query_text: query, mode: "deep", limit, state_filter: LIVE_STATES });
    }
    case "musubi_recent":
      return send("POST", "retrieve", { namespace, mode: "recent", limit, state_filter: LIVE_STATES });
    case "memory_get":
      return send("GET", object(id));
    case "memory_store": {
      const key = crypto.randomUUID();
      const body = { namespace, content, importance: 7, tags: [`ref:${key}`, `openclaw:idem-${key}`] };
      const stored = await send("POST", "episodic", body, { "idempotency-key": key, "idempotency-receipt": "durable" });
      return send("GET", object(stored.object_id));
    }
    case "musubi_think":
      return send("POST", "thoughts/send", {
        namespace: `${presence}/thought`,
        from_presence: presence,
        to_presence: "all",
        content,
      });
    case "musubi_forget":
      await send("GET", object(id));
      return send("DELETE", object(id));
    default:
      throw new Error(`no tool ${tool}`);
  }
}
