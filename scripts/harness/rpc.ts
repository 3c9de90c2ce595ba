// A client of the Gateway's WebSocket RPC.

interface Frame {
  type: string;
  event?: string;
  id?: string;
  ok?: boolean;
  payload?: unknown;
  error?: { message: string };
}

/** Connects, makes one call, and hangs up. */
export function gatewayRpc<T>(url: string, token: string, scope: string, method: string, params: object): Promise<T> {
  const socket = new WebSocket(url);
  const send = (id: string, name: string, body: object): void =>
    socket.send(JSON.stringify({ type: "req", id, method: name, params: body }));
  return new Promise<T>((resolve, reject) => {
    socket.addEventListener("close", () => reject(new Error(`the Gateway hung up during ${method}`)));
    socket.addEventListener("message", ({ data }) => {
      const frame = JSON.parse(data as string) as Frame;
      if (frame.event === "connect.challenge") {
        const client = { id: "gateway-client", version: "0", platform: process.platform, mode: "backend" };
        const hello = { minProtocol: 4, maxProtocol: 4, client, role: "operator", scopes: [scope], auth: { token } };
        send("hello", "connect", hello);
      } else if (frame.type !== "res") return;
      else if (!frame.ok) reject(new Error(`${method}: ${frame.error?.message}`));
      else if (frame.id === "hello") send("call", method, params);
      else resolve(frame.payload as T);
    });
  }).finally(() => socket.close());
}
