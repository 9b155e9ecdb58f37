// Moving the steady clock of real processes.
import { closeSync, openSync, readFileSync, readSync, writeFileSync, writeSync } from "node:fs";
import { uptime } from "node:os";
import { join } from "node:path";
import { until, withPreload } from "./alder.mjs";

const IDLE_MOMENTS = 30;

/** Moves on the clock of a folder on which nothing runs. */
export function skipTime(/** @type {{path: string}} */ folder, /** @type {number} */ durationMs) {
  const path = join(folder.path, "clock");
  const [boot, ...readings] = readFileSync(path, "utf8").trim().split(" ");
  writeFileSync(path, `${[boot, ...readings.map((ms) => Number(ms) + durationMs)].join(" ")}\n`);
}

/** A clock that stands still until the test moves it. */
export class HeldClock {
  #fd;
  #startMs = Math.ceil(uptime()) * 1000;
  /** Since it was made. */
  elapsedMs = 0;

  constructor(/** @type {import("./alder.mjs").World} */ world) {
    const path = join(world.path, "held-clock");
    this.#fd = openSync(path, "w+");
    writeSync(this.#fd, new BigUint64Array([BigInt(this.#startMs), 0n]));
    world.onClose(() => closeSync(this.#fd));
    /** Run options for the processes that go by it. */
    this.options = withPreload("held_clock", { HELD_CLOCK: path });
  }

  get #idleCount() {
    const count = new BigUint64Array(1);
    readSync(this.#fd, count, 0, 8, 8);
    return Number(count[0]);
  }

  /** Waits until the processes have been idle for a while, or until `done`. */
  rest(/** @type {() => boolean} */ done = () => false) {
    const wanted = this.#idleCount + IDLE_MOMENTS;
    return until("the processes to come to rest", () => done() || this.#idleCount >= wanted);
  }

  set(/** @type {number} */ elapsedMs) {
    this.elapsedMs = elapsedMs;
    writeSync(this.#fd, new BigUint64Array([BigInt(this.#startMs + elapsedMs)]), 0, 8, 0);
  }

  /** Moves on in steps until the condition holds. */
  runUntil(/** @type {string} */ what, /** @type {() => unknown} */ condition, stepMs = 50) {
    return until(what, async () => (await condition()) || this.set(this.elapsedMs + stepMs));
  }
}
