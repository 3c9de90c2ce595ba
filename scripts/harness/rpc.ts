// A client of the Gateway's WebSocket RPC.

interface Frame {
  type: string;
  event?: string;
  id?: string;
  ok?: boolean;
  payload?: unknown;
  error?: { message: string };
}

export interface RpcClient {
  /** Every event received so far. */
  events: Frame[];
  call<T>(method: string, params: object): Promise<T>;
  close(): void;
}

export async function connectRpc(url: string, token: string, scopes: string[]): Promise<RpcClient> {
  const socket = new WebSocket(url);
  const challenge = Promise.withResolvers<unknown>();
  const waiting = new Map([["challenge", challenge]]);
  const events: Frame[] = [];
  socket.addEventListener("close", () => waiting.forEach(({ reject }) => reject(new Error("the Gateway hung up"))));
  socket.addEventListener("message", ({ data }) => {
    const frame = JSON.parse(data as string) as Frame;
    if (frame.event === "connect.challenge") challenge.resolve(frame);
    else if (frame.type !== "res") events.push(frame);
    else if (frame.ok) waiting.get(frame.id ?? "")?.resolve(frame.payload);
    else waiting.get(frame.id ?? "")?.reject(new Error(frame.error?.message));
  });
  function call<T>(method: string, params: object): Promise<T> {
    const [id, answer] = [crypto.randomUUID(), Promise.withResolvers<unknown>()];
    waiting.set(id, answer);
    socket.send(JSON.stringify({ type: "req", id, method, params }));
    return answer.promise as Promise<T>;
  }
  await challenge.promise;
  const client = { id: "gateway-client", version: "0", platform: process.platform, mode: "backend" };
  const caps = scopes.includes("operator.approvals") ? ["approvals"] : [];
  await call("connect", { minProtocol: 4, maxProtocol: 4, client, caps, role: "operator", scopes, auth: { token } });
  return { events, call, close: () => socket.close() };
}
