// Conversations to publish: who said which bytes, in reply to which earlier message.
import { seeded } from "./alder.mjs";

/** @typedef {{ nick: string, bytes: Buffer, replyTo: number | null }} Message */

/**
 * An IRC log, and its reply links ("A B -": B answers A). A message keeps its latest antecedent.
 * @returns {Message[]}
 */
export function chatLog(/** @type {Buffer} */ raw, /** @type {string} */ links) {
  const messages = raw
    .toString("latin1")
    .split("\n")
    .slice(0, -1)
    .map((line) => ({
      nick: line.match(/^\[\d\d:\d\d\] +(?:<([^>]+)>|\* (\S+))/)?.slice(1).join("") ?? "system",
      bytes: Buffer.from(line, "latin1"),
      replyTo: /** @type {number | null} */ (null),
    }));
  for (const link of links.trim().split("\n")) {
    const [earlier, later] = link.trim().split(/\s+/).map(Number);
    if (earlier < later) messages[later].replyTo = Math.max(earlier, messages[later].replyTo ?? 0);
  }
  return messages;
}

/** @returns {Message[]} With repeats, control characters, empty lines and bytes that are not text. */
export function generatedChat(/** @type {number} */ count) {
  const below = seeded(count);
  const sayings = ["ok", "ok", "", "naïve café ☕", "two\nlines\r\n", "\x1b[2J\0", [0xff, 0xfe, 0x00], "a ".repeat(900)];
  return Array.from({ length: count }, (_, index) => ({
    nick: `speaker${below(20)}`,
    bytes: Buffer.from(sayings[below(sayings.length)]),
    replyTo: index > 0 && below(4) > 0 ? Math.max(0, index - 1 - below(10)) : null,
  }));
}
