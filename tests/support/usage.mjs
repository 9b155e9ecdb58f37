// What a running process takes from the machine.
import { readFileSync, readdirSync } from "node:fs";

/** @param {import("./alder.mjs").Process} running */
export function usage({ child }) {
  const status = readFileSync(`/proc/${child.pid}/status`, "utf8");
  const mib = (/** @type {string} */ field) => Number(status.match(new RegExp(`${field}:\\s+(\\d+)`))?.[1]) / 1024;
  const [user, system] = readFileSync(`/proc/${child.pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13).map(Number);
  const cpuSeconds = (user + system) / 100;
  return { cpuSeconds, heapMib: mib("RssAnon"), peakMib: mib("VmHWM"), descriptors: readdirSync(`/proc/${child.pid}/fd`).length };
}
