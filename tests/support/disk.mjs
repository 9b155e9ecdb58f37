// Disks for tests: small ones that really fill up, and ones whose calls fail on demand.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withPreload } from "./alder.mjs";

/** @typedef {import("./alder.mjs").World} World */

export const MIB = 1 << 20;

export const logSize = (/** @type {{path: string}} */ folder) => statSync(join(folder.path, "alder.db-wal")).size;

/** A data folder on a small disk of its own; null, with the test skipped, where none can be mounted. */
export function onSmallDisk(/** @type {import("node:test").TestContext} */ t, /** @type {World} */ world, size = 32 * MIB, inodes = 100_000) {
  const disk = join(world.path, "disk");
  mkdirSync(disk);
  if (spawnSync("mount", ["-t", "tmpfs", "-o", `size=${size},nr_inodes=${inodes}`, "tmpfs", disk]).status !== 0) {
    t.skip("mounting a small disk needs root");
    return null;
  }
  world.onClose(() => execFileSync("umount", [disk]));
  return Object.assign(world.folder("disk/data"), {
    fill: () => assert.throws(() => writeFileSync(join(disk, "ballast"), Buffer.alloc(size), { flag: "a" }), /ENOSPC/),
    makeRoom: () => rmSync(join(disk, "ballast")),
    free: () => Number(execFileSync("df", ["-B1", "--output=avail", disk], { encoding: "utf8" }).split("\n")[1]),
    remount: (/** @type {string} */ mode) => execFileSync("mount", ["-o", `remount,${mode}`, disk]),
  });
}

/** Faults for the files of a world, in each process that is run with `options`. See tests/preload/disk_faults.c. */
export class DiskFaults {
  constructor(/** @type {World} */ world) {
    this.under = realpathSync(world.path);
    this.folder = mkdtempSync(join(world.path, "faults-"));
    this.options = withPreload("disk_faults", { DISK_FAULTS: this.folder });
  }

  /**
   * Starts counting the calls that match, and gives the fault to `count` of them from number `first` on.
   * @param {"error" | "full" | "stall" | "stop" | "kill" | "none"} fault
   * @param {{calls?: "write" | "sync" | "truncate" | "allocate" | "rename" | "*", file?: string, first?: number, count?: number}} which
   */
  inject(fault, { calls = "*", file = "*", first = 0, count = 1e9 } = {}) {
    writeFileSync(join(this.folder, "trace"), "");
    writeFileSync(join(this.folder, "next"), `${fault} ${calls} ${this.under}/${file} ${first} ${first + count - 1}`);
    renameSync(join(this.folder, "next"), join(this.folder, "plan"));
  }

  end() {
    rmSync(join(this.folder, "plan"), { force: true });
  }

  /** The calls that have matched, such as "sync alder.db-wal". */
  get trace() {
    const path = join(this.folder, "trace");
    const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
    return lines.map((line) => line.trim().replace(/ +/, " "));
  }
}
