// Lines go into one process and come out of others; this times them. Every system is driven through it alike.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { setTimeout as pause } from "node:timers/promises";
import { usage } from "../tests/support/usage.mjs";

/** @typedef {import("../tests/support/alder.mjs").Process} Process */

export const PAYLOAD = 200;

/** Stops keeping a process's output, which can be gigabytes, and counts its bytes instead. */
export function countOutput(/** @type {Process} */ { child }) {
  const counter = { bytes: 0, onData: () => {} };
  child.stdout.removeAllListeners("data").on("data", (chunk) => {
    counter.bytes += chunk.length;
    counter.onData();
  });
  return counter;
}

export async function seconds(/** @type {() => Promise<unknown>} */ work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export class Pipeline {
  #sentBytes = 0;

  /**
   * @param {{ pub: Process, subs: Process[], others?: Process[], window?: number, size?: number }} parts
   * `window` is how many events may be under way, for systems that drop or pile up what their reader has not taken.
   */
  constructor({ pub, subs, others = [], window = Infinity, size = PAYLOAD }) {
    Object.assign(this, { pub, window, lineSize: size + 1, processes: [pub, ...subs, ...others] });
    countOutput(pub);
    this.counters = subs.map(countOutput);
    this.failed = Promise.race(this.processes.map((each) => each.closed)).then((ended) => Promise.reject(new Error(`ended early: ${ended}`)));
    this.failed.catch(() => {});
    const line = () => `${randomBytes(size).toString("base64").slice(0, size)}\n`;
    this.block = Buffer.from(Array.from({ length: Math.ceil(200_000 / size) }, line).join(""));
  }

  /** Resolves once every subscriber has printed that many bytes. */
  #received(/** @type {number} */ bytes) {
    const reached = (counter) => new Promise((resolve) => (counter.onData = () => counter.bytes >= bytes && resolve(null))());
    return Promise.race([Promise.all(this.counters.map(reached)), this.failed]);
  }

  #send(/** @type {number} */ lines) {
    this.#sentBytes += lines * this.lineSize;
    return this.pub.child.stdin.write(this.block.subarray(0, lines * this.lineSize));
  }

  /** Events a second, from the first write to the last delivery. */
  async flood(/** @type {number} */ events) {
    const perBlock = this.block.length / this.lineSize;
    const taken = await seconds(async () => {
      for (let left = events; left > 0; left -= perBlock) {
        await this.#received(this.#sentBytes - this.window * this.lineSize);
        if (!this.#send(Math.min(left, perBlock))) await once(this.pub.child.stdin, "drain");
      }
      await this.#received(this.#sentBytes);
    });
    if (this.counters.some(({ bytes }) => bytes !== this.#sentBytes)) throw new Error("more came out than went in");
    return events / taken;
  }

  /** One-way milliseconds, over 1,000 events at 100 a second. */
  async latency() {
    const samples = [];
    for (const start = performance.now(); samples.length < 1000; ) {
      // An event that a slow one before it has held up counts from when it was due.
      const due = start + samples.length * 10;
      const late = samples.length > 0 && performance.now() > due;
      if (!late) await pause(Math.max(0, due - performance.now()));
      const sent = late ? due : performance.now();
      this.#send(1);
      await this.#received(this.#sentBytes);
      samples.push(performance.now() - sent);
    }
    samples.sort((a, b) => a - b);
    return { p50: samples[499], p99: samples[989] };
  }

  /** What all its processes have used so far. */
  get cpuSeconds() {
    return this.processes.reduce((sum, each) => sum + usage(each).cpuSeconds, 0);
  }

  /** The largest process's peak resident memory. */
  get peakMib() {
    return Math.max(...this.processes.map((each) => usage(each).peakMib));
  }
}
