// The search manager through which the host itself reads memory, as for its Memory page.

import type { Api, Attachment } from "../../core/plugin.ts";

type MemoryRuntime = NonNullable<Parameters<Api["registerMemoryCapability"]>[0]["runtime"]>;
type Manager = NonNullable<Awaited<ReturnType<MemoryRuntime["getMemorySearchManager"]>>["manager"]>;

export function memoryRuntime(runtime: Attachment): MemoryRuntime {
  return {
    getMemorySearchManager: ({ agentId }) => Promise.resolve({ manager: managerFor(agentId, runtime) }),
    resolveMemoryBackendConfig: () => ({ backend: "builtin" }),
  };
}

function managerFor(agentId: string, { call, callGateway }: Attachment): Manager {
  const probe = (): Promise<{ ok: boolean; error?: string }> =>
    callGateway("probeMemory", { agentId }).then(
      () => ({ ok: true }),
      (error: Error) => ({ ok: false, error: error.message }),
    );
  return {
    async search(query, { maxResults = null, minScore = null, lexicalOnly, sources } = {}) {
      // Musubi has neither transcripts nor a search that stays off the network.
      if (lexicalOnly || (sources && !sources.includes("memory"))) return [];
      const hits = await call("searchMemory", { agentId, query, maxResults, minScore });
      return hits.map((hit) => ({ ...hit, source: "memory" }));
    },
    async readFile({ relPath: path, from = null, lines = null }) {
      const page = await call("readMemory", { agentId, path, from, lines });
      if (!page) return { status: "not_found", text: "", path };
      const { nextFrom, ...rest } = page;
      return { status: "ok", path, ...rest, ...(nextFrom !== null && { nextFrom, truncated: true }) };
    },
    status: () => ({ backend: "builtin", provider: "musubi", sources: ["memory"] }),
    probeEmbeddingAvailability: probe,
    probeVectorAvailability: async () => (await probe()).ok,
  };
}
