// The one stream of live events, opened again whenever it ends. It uses fetch, as EventSource cannot send a header.
import { request, statusOf } from "./api.js";
import { pause } from "./pace.js";

const RETRY_MS_MIN = 250;
const RETRY_MS_MAX = 4000;

/**
 * @typedef {object} StreamListener
 * @property {() => Promise<void>} opened What happened before now has to be read from the history.
 * @property {(name: string, data: any) => void} message The name is empty for an event.
 * @property {(error: unknown) => void} closed
 */

/** Reads server-sent events to their end. The gateway writes each one's JSON as one `data` line. */
async function read(/** @type {Response} */ response, /** @type {StreamListener} */ listener) {
  const body = /** @type {ReadableStream<Uint8Array<ArrayBuffer>>} */ (response.body);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  let name = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) listener.message(name, JSON.parse(line.slice("data:".length)));
      else if (line.startsWith("event:")) name = line.slice("event:".length).trim();
      else if (line === "") name = "";
    }
  }
}

/** Returns only once the gateway has refused the caller, which trying again cannot mend. */
export async function follow(/** @type {StreamListener} */ listener) {
  for (let retryMs = RETRY_MS_MIN; ; retryMs = Math.min(retryMs * 2, RETRY_MS_MAX)) {
    const attempt = new AbortController();
    try {
      const response = await request("events?from=now", { signal: attempt.signal });
      await listener.opened();
      retryMs = RETRY_MS_MIN;
      await read(response, listener);
      listener.closed(null);
    } catch (error) {
      listener.closed(error);
      if (statusOf(error) === 401 || statusOf(error) === 403) return;
    } finally {
      attempt.abort();
    }
    await pause(retryMs);
  }
}
