import type { TurnMessage } from "./api.generated.ts";

interface HostMessage {
  role?: unknown;
  content?: unknown;
  text?: unknown;
}

/**
 * The end of a transcript: the newest answer, the prompt before it, and any prompt after it. It reads no further
 * back, so a long session costs Node no more than a short one.
 */
export function transcriptEnd(messages: unknown): TurnMessage[] | null {
  if (!Array.isArray(messages)) return null;
  const end: TurnMessage[] = [];
  let answered = false;
  for (let index = messages.length - 1; index >= 0; index--) {
    const message = messages[index] as HostMessage | null | undefined;
    const role = message?.role;
    if (!message || (role !== "user" && role !== "assistant") || role === end[0]?.role) continue;
    const text = textOf(message);
    // A prompt with no text, such as a bare image, is still this turn's prompt.
    if (role === "assistant" && !/\S/.test(text)) continue;
    end.unshift({ role, text });
    if (role === "assistant") answered = true;
    else if (answered) break;
  }
  return end;
}

function textOf({ content, text }: HostMessage): string {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) return typeof text === "string" ? text : "";
  const parts = content as ({ type?: unknown; text?: unknown } | null)[];
  return parts
    .flatMap((part) => (part?.type === "text" && typeof part.text === "string" ? [part.text] : []))
    .join("\n");
}
