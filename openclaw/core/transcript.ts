import type { TurnMessage } from "./api.generated.ts";

interface HostMessage {
  role?: unknown;
  content?: unknown;
  text?: unknown;
  stopReason?: unknown;
  timestamp?: unknown;
}

type Part = { type?: unknown; text?: unknown; name?: unknown; arguments?: { id?: unknown } } | null;

/**
 * The messages of the run that began at `startedAt`: back to the answer that ended the turn before. It reads no further,
 * so a long session costs Node no more than a short one.
 */
export function newestTurn(messages: unknown, startedAt: number): TurnMessage[] | null {
  if (!Array.isArray(messages)) return null;
  const turn: TurnMessage[] = [];
  let hasPrompt = false;
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index] as HostMessage | null | undefined;
    if (message?.role !== "user" && message?.role !== "assistant") continue;
    const picked = pick(message.role, message);
    const isOfThisRun =
      typeof message.timestamp === "number" ? message.timestamp >= startedAt : picked.tools.length > 0;
    if (hasPrompt && picked.role === "assistant" && !isOfThisRun) break;
    hasPrompt ||= picked.role === "user";
    turn.push(picked);
  }
  return turn.toReversed();
}

function pick(role: TurnMessage["role"], { content, text, stopReason }: HostMessage): TurnMessage {
  const [texts, tools]: [unknown[], unknown[]] = [Array.isArray(content) ? [] : [content ?? text], []];
  for (const part of Array.isArray(content) ? (content as Part[]) : []) {
    if (part?.type === "text") texts.push(part.text);
    // Tool Search wraps a call, and names the real tool in its arguments.
    else if (part?.type === "toolCall") tools.push(part.name === "tool_call" ? part.arguments?.id : part.name);
  }
  const words = texts.filter((piece) => typeof piece === "string").join("\n");
  return { role, text: words, tools: tools.map(String), failed: stopReason === "error" || stopReason === "aborted" };
}
