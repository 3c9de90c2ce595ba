import { randomUUID } from "node:crypto";
import { type HostedTurn, hostedTurn } from "../scripts/harness/host.ts";

const WORDS: string[] =
  `the a of to and we it deploy token review bearer café "quoted" key: Friday https://example.com/a?b=1
  because function(x) secret password error 42 — cache Thursday meeting notes`.split(/ +/);

/** Random prose, with the words that make a redactor look twice. */
export function prose(bytes: number): string {
  const words: string[] = [];
  for (let length = 0; length < bytes; length += (words.at(-1)?.length ?? 0) + 1) {
    words.push(WORDS[Math.floor(Math.random() * WORDS.length)] ?? "");
  }
  return words.join(" ");
}

/** Distinct turns of about `bytes` each, spread over 64 sessions, each at the end of a transcript of `messages`. */
export function turns(count: number, { bytes = 2048, messages = 2 } = {}): HostedTurn[] {
  const history = Array.from({ length: messages / 2 - 1 }, () => hostedTurn("", "", prose(300), prose(1700)));
  const earlier = history.flatMap((turn) => turn.event.messages);
  return Array.from({ length: count }, (_, n) => {
    const runId = randomUUID();
    const turn = hostedTurn(runId, `session-${n % 64}`, `${runId} ${prose(bytes * 0.15)}`, prose(bytes * 0.83));
    turn.event.messages = [...earlier, ...turn.event.messages];
    return turn;
  });
}
