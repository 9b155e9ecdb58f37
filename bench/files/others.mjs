// Other ways to get one file from here to there. Each gives its seconds, and leaves the copy at `to`, synced.
import { existsSync, linkSync, mkdirSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { SOURCE, until } from "../../tests/support/alder.mjs";
import { usage } from "../../tests/support/usage.mjs";
import { seconds } from "../pipeline.mjs";

/** @typedef {(world: import("../../tests/support/alder.mjs").World, from: string, to: string) => Promise<number>} Way */

/** @type {Way} */
export const syncedCopy = (world, from, to) => seconds(() => world.run(["dd", `if=${from}`, `of=${to}`, "bs=1M", "conv=fsync"]));

/** @type {Way} */
export async function rsync(world, from, to) {
  const [settings, address] = [join(world.path, "rsyncd.conf"), "rsync://127.0.0.1:8730/files/"];
  // As root it would change its groups, which a user namespace forbids. With a socket as stdin, it would serve that.
  const unprivileged = ["sh", "-c", 'exec "$@" </dev/null', "-", "unshare", "--user", "--map-user=1", "--map-group=1"];
  writeFileSync(settings, `use chroot = no\nreverse lookup = no\nlog file = /dev/null\n[files]\npath = ${dirname(from)}\n`);
  world.start([...unprivileged, "rsync", "--daemon", "--no-detach", "--address=127.0.0.1", "--port=8730", `--config=${settings}`]);
  await until("rsync's daemon", async () => (await world.run(["rsync", address], { code: null })).code === 0);
  return seconds(() => world.run(["rsync", "--fsync", address + basename(from), to]));
}

/** @type {Way} */
export async function hyperblobs(world, from, to) {
  const peer = ["node", join(SOURCE, "bench/peers/hyperblobs.mjs")];
  const [offer] = (await world.start([...peer, "serve", join(world.path, "sender"), from]).waitForLines(1)).lines;
  await world.run(["sync"]);
  return Number((await world.run([...peer, "get", join(world.path, "receiver"), to, offer])).stdout);
}

function syncthingSettings(own, other) {
  const off = ["globalAnnounceEnabled", "localAnnounceEnabled", "relaysEnabled", "natEnabled", "crashReportingEnabled", "startBrowser", "setLowPriority"];
  const devices = [own, other].map(({ id, port }) => `<device id="${id}" compression="never"><address>tcp://127.0.0.1:${port}</address></device>`);
  return `<configuration version="36">
    <folder id="files" path="${own.shared}" type="${own.type}" fsWatcherEnabled="false"><device id="${own.id}"/><device id="${other.id}"/></folder>
    ${devices.join("")}
    <gui enabled="false"/>
    <options>
      <listenAddress>tcp://127.0.0.1:${own.port}</listenAddress>
      ${off.map((name) => `<${name}>false</${name}>`).join("")}
      <urAccepted>-1</urAccepted><autoUpgradeIntervalH>0</autoUpgradeIntervalH><stunKeepaliveStartS>0</stunKeepaliveStartS>
      <reconnectionIntervalS>5</reconnectionIntervalS>
    </options>
  </configuration>`;
}

/** Timed from its temporary file to its final one, so its start, its scan and its meeting are left out. Gives both ends' CPU too. */
export async function syncthing(/** @type {import("../../tests/support/alder.mjs").World} */ world, /** @type {string} */ from, /** @type {string} */ to) {
  const ends = ["sendonly", "receiveonly"].map((type, index) => ({ type, port: 22001 + index, home: join(world.path, `${type}.home`), shared: join(world.path, type) }));
  for (const end of ends) {
    mkdirSync(join(end.shared, ".stfolder"), { recursive: true });
    await world.run(["syncthing", "generate", `--home=${end.home}`, "--no-default-folder"]);
    [end.id] = (await world.run(["syncthing", `--home=${end.home}`, "--device-id"])).lines;
  }
  linkSync(from, join(ends[0].shared, "file"));
  for (const [index, end] of ends.entries()) {
    writeFileSync(join(end.home, "config.xml"), syncthingSettings(end, ends[1 - index]));
    end.running = world.start(["syncthing", "serve", `--home=${end.home}`, "--no-browser", "--no-restart", "--no-upgrade"], { env: { STMONITORED: "1" } });
  }
  await until("Syncthing to begin", () => readdirSync(ends[1].shared).length > 1);
  const copy = join(ends[1].shared, "file");
  const spent = () => usage(ends[0].running).cpuSeconds + usage(ends[1].running).cpuSeconds;
  const before = spent();
  const taken = await seconds(async () => {
    while (!existsSync(copy)) await pause(10);
  });
  renameSync(copy, to);
  return { taken, cpuSeconds: spent() - before };
}
