// Limits how often work is done.

/**
 * Gives a function that asks for the work. Runs never overlap, and rest for `restMs` between them; all that is
 * asked for meanwhile is served by one more run.
 * @param {number} restMs
 * @param {() => unknown} work
 */
export function paced(restMs, work) {
  let wanted = false;
  let running = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      await Promise.resolve(); // Lets the caller finish its batch of changes.
      while (wanted) {
        wanted = false;
        await work();
        await pause(restMs);
      }
    } finally {
      running = false;
    }
  };
}

export const pause = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Repeats the work while the page is in view, and when it comes back into view. */
export function whileVisible(/** @type {number} */ intervalMs, /** @type {() => unknown} */ work) {
  const run = () => document.hidden || work();
  setInterval(run, intervalMs);
  document.addEventListener("visibilitychange", run);
}
